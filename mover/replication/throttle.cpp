#include "mover/replication/throttle.hpp"

#include <fmt/format.h>

#include "core/util/system/interrupt.hpp"

namespace pgreshard {
namespace {

constexpr Duration kOverridesInterval{250};
constexpr Duration kMaxPacedRound{10000};

std::string describe_rate_limit(std::int64_t rate) {
  return fmt::format("{} of {}/s", kRateLimitReason, format_bytes(rate));
}

}  // namespace

ThrottleLimits resolve_throttle_limits(const ThrottleConfig& config,
                                       const ThrottleOverrides& overrides) {
  ThrottleLimits limits{
      {config.max_rate, overrides.max_replica_lag.value_or(config.max_replica_lag),
       overrides.max_waiting.value_or(config.max_waiting)},
      overrides.paused.value_or(false)};
  if (overrides.max_rate) {
    limits.max_rate = *overrides.max_rate > 0 ? overrides.max_rate : std::nullopt;
  }
  return limits;
}

Config apply_throttle_overrides(Config config, Directory& directory, MoveId move) {
  config.throttle.max_rate =
      resolve_throttle_limits(config.throttle, load_throttle_overrides(directory, move)).max_rate;
  return config;
}

std::string get_wait_reason(const ThrottleLimits& limits, const std::vector<ShardPressure>& shards,
                            bool exceeds_rate) {
  if (limits.paused) {
    return kPausedReason;
  }
  for (const ShardPressure& each : shards) {
    if (each.replica_lag > limits.max_replica_lag) {
      return fmt::format("a replica of {} is {} behind, more than max_replica_lag", each.shard,
                         format_duration(each.replica_lag));
    }
    if (each.waiting > limits.max_waiting) {
      return fmt::format("{} session(s) on {} wait for a lock or the disk, more than max_waiting",
                         each.waiting, each.shard);
    }
  }
  return limits.max_rate && exceeds_rate ? describe_rate_limit(*limits.max_rate) : "";
}

Throttle::Throttle(const Config& config, MoveId move, Progress& progress, bool pausable)
    : config_(config), move_(move), progress_(progress), pausable_(pausable), directory_(config) {}

void Throttle::refresh_limits() {
  const Clock::time_point now = Clock::now();
  if (now >= next_refresh_) {
    limits_ = resolve_throttle_limits(config_.throttle, load_throttle_overrides(directory_, move_));
    limits_.paused = limits_.paused && pausable_;
    next_refresh_ = now + kOverridesInterval;
  }
  rate_limiter_.set_rate(limits_.max_rate);
}

void Throttle::pace(std::int64_t bytes) {
  std::unique_lock lock(mutex_);
  refresh_limits();
  rate_limiter_.consume(bytes);
  for (Duration delay{}; (delay = rate_limiter_.get_delay()) > Duration(0) &&
                         Clock::now() < round_started_ + kMaxPacedRound;) {
    has_slept_ = true;
    progress_.wait(limits_.paused ? kPausedReason
                                  : describe_rate_limit(limits_.max_rate.value_or(0)));
    lock.unlock();
    sleep_interruptibly(std::min(delay, kOverridesInterval));
    lock.lock();
    refresh_limits();
  }
}

bool Throttle::allows_work(const std::vector<Session*>& shards) {
  const std::scoped_lock lock(mutex_);
  std::vector<ShardPressure> pressures;
  pressures.reserve(shards.size());
  for (Session* shard : shards) {
    pressures.push_back({read_pressure(*shard), shard->name()});
  }
  refresh_limits();
  const std::string reason =
      get_wait_reason(limits_, pressures, rate_limiter_.get_delay() > Duration(0));
  // If max_rate delayed the last round, it remains the reported reason between two sleeps.
  const bool is_rate_bound = std::exchange(has_slept_, false) && limits_.max_rate;
  progress_.wait(reason.empty() && is_rate_bound ? describe_rate_limit(limits_.max_rate.value_or(0))
                                                 : reason);
  round_started_ = Clock::now();
  return reason.empty();
}

bool Throttle::is_paused() {
  const std::scoped_lock lock(mutex_);
  refresh_limits();
  return limits_.paused;
}

}  // namespace pgreshard
