#pragma once

#include <algorithm>
#include <chrono>
#include <thread>

namespace pgreshard::test {

/// Long enough for a heavily loaded machine. Only a failing test waits it out.
inline constexpr std::chrono::seconds default_timeout{90};

/// Polls until `condition` holds: `REQUIRE(wait_until([&] { return ...; }))`.
template <class Condition>
[[nodiscard]] bool wait_until(Condition&& condition,
                              std::chrono::milliseconds limit = default_timeout) {
  using namespace std::chrono_literals;
  const auto deadline = std::chrono::steady_clock::now() + limit;
  for (auto poll_interval = 1ms;; poll_interval = std::min(poll_interval + 1ms, 50ms)) {
    const auto started = std::chrono::steady_clock::now();
    if (condition()) return true;
    const auto finished = std::chrono::steady_clock::now();
    if (finished > deadline) return false;
    // A condition that runs a program would otherwise take the CPU from what it waits for.
    const auto duration = std::chrono::ceil<std::chrono::milliseconds>(finished - started);
    std::this_thread::sleep_for(std::clamp(2 * duration, poll_interval, 300ms));
  }
}

}  // namespace pgreshard::test
