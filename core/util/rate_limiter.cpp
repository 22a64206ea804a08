#include "core/util/rate_limiter.hpp"

#include <algorithm>

#include "core/util/system/interrupt.hpp"

namespace pgreshard {

void RateLimiter::set_rate(std::optional<std::int64_t> bytes_per_second) {
  const std::scoped_lock lock(mutex_);
  rate_ = static_cast<double>(bytes_per_second.value_or(0));
  refill(Clock::now());
}

void RateLimiter::consume(std::int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  deficit_bytes_ += static_cast<double>(bytes);
}

Duration RateLimiter::get_delay(Deadline now) {
  const std::scoped_lock lock(mutex_);
  refill(now);
  return std::chrono::ceil<Duration>(
      std::chrono::duration<double>(deficit_bytes_ > 0 ? deficit_bytes_ / rate_ : 0));
}

void RateLimiter::wait() {
  if (const Duration delay = get_delay(); delay > Duration(0)) {
    sleep_interruptibly(delay);
  }
}

void RateLimiter::refill(Deadline now) {
  constexpr double kMaxBurstSeconds = 0.1;
  now = std::max(now, refilled_at_);
  const std::chrono::duration<double> elapsed = now - std::exchange(refilled_at_, now);
  deficit_bytes_ =
      rate_ > 0 ? std::max(deficit_bytes_ - rate_ * elapsed.count(), -rate_ * kMaxBurstSeconds) : 0;
}

}  // namespace pgreshard
