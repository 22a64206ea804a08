#include "mover/lease/progress.hpp"

#include <spdlog/spdlog.h>

#include <utility>

namespace pgreshard {
namespace {

ProgressListener& get_progress_display() {
  static ProgressListener display;
  return display;
}

}  // namespace

void set_progress_display(ProgressListener display) {
  get_progress_display() = std::move(display);
}

void Progress::advance(const std::string& activity, double fraction, std::int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  if (activity != current_.activity || (fraction >= 0 && fraction < current_.fraction)) {
    current_ = {.activity = activity,
                .lag_seconds = current_.lag_seconds,
                .retained_wal = current_.retained_wal};
    reset_rate();
  }
  bytes_ += bytes;
  const double seconds = std::chrono::duration<double>(Clock::now() - started_).count();
  if (fraction >= 0) {
    current_.fraction = fraction;
    first_fraction_ = first_fraction_ < 0 ? fraction : first_fraction_;
    if (fraction > first_fraction_) {
      current_.seconds_left = seconds * std::max(1 - fraction, 0.0) / (fraction - first_fraction_);
      current_.bytes_per_second = static_cast<double>(bytes_) / seconds;
    }
  }
  publish();
}

void Progress::add_bytes(std::int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  bytes_ += bytes;
}

void Progress::wait(const std::string& reason) {
  const std::scoped_lock lock(mutex_);
  if (current_.waiting.empty()) {
    next_wait_log_ = Clock::now() + std::chrono::milliseconds(500);
  } else if (!reason.empty() && Clock::now() >= next_wait_log_) {
    next_wait_log_ = Clock::now() + std::chrono::seconds(30);
    spdlog::info("waiting: {}", reason);
  }
  if (current_.waiting == kPausedReason) {
    reset_rate();
  }
  current_.waiting = reason;
  publish();
}

void Progress::set_blocker(const std::string& blocker) {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(blocker_, blocker) != blocker && !blocker.empty()) {
    spdlog::info("waiting: {}", blocker);
  }
  publish();
}

void Progress::set_lag(std::chrono::duration<double> lag) {
  const std::scoped_lock lock(mutex_);
  current_.lag_seconds = lag.count();
  publish();
}

void Progress::set_retained_wal(std::int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  current_.retained_wal = bytes;
}

void Progress::reset_rate() {
  started_ = Clock::now();
  first_fraction_ = -1;
  bytes_ = 0;
  current_.bytes_per_second = 0;
  current_.seconds_left = -1;
}

void Progress::publish() {
  MoveProgress published = current_;
  if (!blocker_.empty() ||
      (!current_.waiting.empty() && !current_.waiting.starts_with(kRateLimitReason))) {
    published.bytes_per_second = 0;
    published.seconds_left = -1;
  }
  published.waiting += (published.waiting.empty() || blocker_.empty() ? "" : "; ") + blocker_;
  for (const ProgressListener* listener : {&listener_, &get_progress_display()}) {
    if (*listener) {
      (*listener)(published);
    }
  }
}

}  // namespace pgreshard
