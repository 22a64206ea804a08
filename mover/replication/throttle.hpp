#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "core/directory/moves/throttles.hpp"
#include "core/util/rate_limiter.hpp"
#include "mover/lease/progress.hpp"
#include "planner/statistics/activity.hpp"

namespace pgreshard {

// The configuration, with the overrides of the `throttle` command.
struct ThrottleLimits : ThrottleConfig {
  bool paused = false;
};

ThrottleLimits resolve_throttle_limits(const ThrottleConfig& config,
                                       const ThrottleOverrides& overrides);

// For work that reads its rate once, as it begins.
Config apply_throttle_overrides(Config config, Directory& directory, MoveId move);

struct ShardPressure : Pressure {
  std::string shard;
};

// Why no bulk work should begin now; empty if it may.
std::string get_wait_reason(const ThrottleLimits& limits, const std::vector<ShardPressure>& shards,
                            bool exceeds_rate);

// Delays a move's bulk work: backfill, comparison and deletion. Never replay, because the slot
// would retain WAL. Reports the reason to `progress`. Thread-safe.
class Throttle {
 public:
  // An abort is not `pausable`: it must also finish for a move that is paused.
  Throttle(const Config& config, MoveId move, Progress& progress, bool pausable = true);

  // Sleeps for as long as `bytes` take at max_rate. A round holds a snapshot and blocks replay, so
  // once it has lasted 10 s, allows_work() enforces the remaining delay instead.
  void pace(std::int64_t bytes);

  // Measures the shards, and says whether a round may begin.
  bool allows_work(const std::vector<Session*>& shards);

  bool is_paused();

 private:
  void refresh_limits();

  const Config& config_;
  MoveId move_;
  Progress& progress_;
  bool pausable_;
  std::mutex mutex_;
  Directory directory_;
  ThrottleLimits limits_;
  Deadline next_refresh_;
  RateLimiter rate_limiter_;
  Clock::time_point round_started_ = Clock::now();
  bool has_slept_ = false;  // in this round
};

}  // namespace pgreshard
