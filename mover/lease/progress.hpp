#pragma once

#include <functional>
#include <mutex>
#include <string>

#include "core/directory/moves/moves.hpp"

namespace pgreshard {

inline constexpr const char* kPausedReason = "paused; `pgreshard throttle --continue` resumes it";
// The prefix of the only reason to wait under which work continues.
inline constexpr const char* kRateLimitReason = "held to the max_rate";

using ProgressListener = std::function<void(const MoveProgress&)>;

// `display` receives the progress of all work in this process. Set it before any work starts.
void set_progress_display(ProgressListener display);

// Computes a rate and a remaining time from progress reports. Thread-safe.
class Progress {
 public:
  explicit Progress(ProgressListener listener = {}) : listener_(std::move(listener)) {}

  // A new activity resets the rate. A negative fraction is unknown.
  void advance(const std::string& activity, double fraction = -1, std::int64_t bytes = 0);
  void add_bytes(std::int64_t bytes);
  // Empty text ends the wait. A reason that lasts is logged. No rate is published while the work
  // is stopped, and kPausedReason resets it.
  void wait(const std::string& reason);
  // What a statement is blocked by; shown after the reason. Empty text clears it.
  void set_blocker(const std::string& blocker);
  void set_lag(std::chrono::duration<double> lag);
  void set_retained_wal(std::int64_t bytes);

 private:
  void reset_rate();
  void publish();

  ProgressListener listener_;
  std::mutex mutex_;
  MoveProgress current_;
  std::string blocker_;
  Clock::time_point started_;
  double first_fraction_ = -1;
  std::int64_t bytes_ = 0;
  Deadline next_wait_log_;
};

}  // namespace pgreshard
