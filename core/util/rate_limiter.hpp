#pragma once

#include <cstdint>
#include <mutex>
#include <optional>

#include "core/util/units.hpp"

namespace pgreshard {

// A token bucket of bytes. Callers consume after they have read, and wait off the deficit before
// the next read. Idle time earns a burst of at most 100 ms. Thread-safe.
class RateLimiter {
 public:
  // No `bytes_per_second` means no limit.
  explicit RateLimiter(std::optional<std::int64_t> bytes_per_second = {})
      : rate_(static_cast<double>(bytes_per_second.value_or(0))) {}

  // The time since the last call of any function but consume() counts at the new rate.
  void set_rate(std::optional<std::int64_t> bytes_per_second);
  void consume(std::int64_t bytes);
  // The time from `now` until the deficit is zero.
  Duration get_delay(Deadline now = Clock::now());
  // Sleeps for get_delay(). Throws Interrupted.
  void wait();

 private:
  void refill(Deadline now);

  std::mutex mutex_;
  double rate_;
  double deficit_bytes_ = 0;
  Deadline refilled_at_ = Clock::now();
};

}  // namespace pgreshard
