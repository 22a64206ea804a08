#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace pgreshard {

using Clock = std::chrono::steady_clock;
using Deadline = Clock::time_point;
using Duration = std::chrono::milliseconds;
inline constexpr Deadline kNoDeadline = Deadline::max();

inline constexpr std::int64_t kKilobyte = 1024;
inline constexpr std::int64_t kMegabyte = 1024 * kKilobyte;
inline constexpr std::int64_t kGigabyte = 1024 * kMegabyte;

// Rounded, for display: "1.5 GB", "3m 20s".
std::string format_bytes(std::int64_t bytes);
std::string format_duration(std::chrono::duration<double> duration);

}  // namespace pgreshard
