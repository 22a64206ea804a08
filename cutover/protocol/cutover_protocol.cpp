#include "cutover/protocol/cutover_protocol.hpp"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <future>
#include <thread>

#include "core/directory/routes/routes.hpp"
#include "core/util/system/failpoint.hpp"
#include "core/util/system/interrupt.hpp"
#include "cutover/fence/guards.hpp"
#include "cutover/fence/read_leases.hpp"
#include "cutover/protocol/recovery.hpp"
#include "cutover/protocol/suspend_guard.hpp"
#include "cutover/protocol/watchdog_process.hpp"
#include "cutover/sequences/sequence_copies.hpp"

namespace pgreshard {
namespace {

// Timeout of the steps outside move.max_pause. A suspended process may hold a guard's row lock.
constexpr std::chrono::seconds kGuardTimeout{10};
constexpr Duration kReconnectionTime{250};
constexpr Duration kMaxStagingWithoutCatchUp{5};

// Runs `work` during the handling of another error, and only logs an error of its own.
void run_ignoring_errors(const std::function<void()>& work) {
  try {
    work();
  } catch (const std::exception& error) {
    spdlog::warn("{}", error.what());
  }
}

// Runs a step of the pause on another thread. The future's destructor waits for it.
std::future<void> run_async(std::function<void()> step) {
  return std::async(std::launch::async, [step = std::move(step)] {
    const Uninterruptible finish;
    step();
  });
}

}  // namespace

CutoverProtocol::CutoverProtocol(const Config& config, Directory& directory,
                                 std::shared_ptr<const ShardingSchema> sharding_schema,
                                 const std::string& source, const std::string& destination,
                                 const SessionOptions& options)
    : config_(config),
      directory_(directory),
      sharding_schema_(std::move(sharding_schema)),
      source_(config.shard(source), 1, options,
              build_shard_identity_check(source, directory.installation().fleet)),
      destination_(config.shard(destination), 1, options,
                   build_shard_identity_check(destination, directory.installation().fleet)),
      routers_(config, directory) {}

void CutoverProtocol::arm(const Tenants& tenants) {
  WatchdogProcess::get_instance().start(config_);
  record_tenants(directory_, tenants, directory_.installation().home, Epoch{});
  arming_.arm(source_[0], tenants, directory_.allocate_epoch());
  routers_.invalidate_cache();
  is_warmed_up_ = false;
  hit_failpoint("armed");
}

std::optional<std::string> CutoverProtocol::find_arming_blocker() {
  return arming_.find_blocker(source_[0]);
}

void CutoverProtocol::cancel_cutover(const Tenants& tenants) {
  arming_.forget(tenants);
  return_reads(directory_, tenants, destination_.endpoint().name);
  // These steps are safe without the destination, whose failure may be the reason for the
  // cancellation.
  change_guards(source_[0], tenants,
                {{GuardState::armed}, GuardState::open, directory_.allocate_epoch()});
  refresh_fence(source_[0]);
  recover(tenants);
  revoke_read_leases(destination_[0], tenants);
}

CutoverProtocol::Outcome CutoverProtocol::cut_over(
    const Tenants& tenants, const ApplyFinalSyncPoint& apply_final_sync_point,
    const std::function<void()>& catch_up) {
  if (auto blocker = find_arming_blocker()) {
    return {.blocker = std::move(*blocker)};
  }
  const StagingGuard end_staging(routers_);
  Attempt attempt;
  try {
    attempt = prepare(tenants, catch_up);
  } catch (const TimedOut& error) {
    return {.blocker = error.what()};
  }

  const Uninterruptible finish;
  const SuspendGuard defer_suspend;
  const Deadline start = Clock::now();
  Outcome outcome;
  try {
    outcome.moved =
        pause_and_commit_route(attempt, apply_final_sync_point, start + config_.move.max_pause);
    outcome.blocker = outcome.moved ? "" : "another process invalidated the attempt";
  } catch (const TimedOut& error) {
    outcome.blocker = error.what();
  } catch (const std::exception&) {
    run_ignoring_errors([&] { abort_attempt(tenants); });
    throw;
  }
  if (!outcome.moved) {
    outcome.moved = abort_attempt(tenants);
    outcome.pause = Clock::now() - start;
    if (const auto holders = describe_lock_holders(source_[0], tenants)) {
      outcome.blocker += "; its oldest transactions: " + *holders;
    }
    return outcome;
  }

  arming_.forget(tenants);
  try {
    outcome.pause = roll_forward(attempt) - start;
  } catch (const std::exception&) {
    run_ignoring_errors([&] { routers_.release(tenants); });
    throw;
  }
  WatchdogProcess::get_instance().unregister_attempts(tenants);
  if (routers_.serve(tenants)) {
    reconnects_end_ = Clock::now() + kReconnectionTime;
  }
  hit_failpoint("cutover-resumed");
  return outcome;
}

void CutoverProtocol::wait_for_client_reconnects() const {
  std::this_thread::sleep_until(reconnects_end_);
}

void CutoverProtocol::flip_reads(const Tenants& tenants, Duration lease) {
  record_tenants(directory_, tenants, directory_.installation().home, Epoch{});
  const bool changed = lease_reads(directory_, tenants, source_.endpoint().name,
                                   destination_.endpoint().name, lease);
  if (!routers_.has_read_routing()) {
    return;
  }
  if (!read_lease_monitor_) {
    read_lease_monitor_ = std::make_unique<ReadLeaseMonitor>(config_);
  }
  read_lease_monitor_->record_renewal(tenants, Clock::now() + lease);
  if (changed) {
    routers_.repoint(tenants);
  }
}

// Runs the pause's statements with no tenant, so they change nothing, and the servers parse and
// plan them before the pause.
void CutoverProtocol::warm_up_plans() {
  if (!sequences_) {
    std::vector<MovingSequence> shared =
        read_moving_sequences(source_[0], *sharding_schema_, config_.sequences);
    create_missing_sequences(source_[0], destination_[0], shared);
    sequences_.emplace(std::move(shared));
    arming_.close_guards(source_[0], {}, Epoch{}, Clock::now() + kGuardTimeout);
    commit_route(directory_, {}, destination_.endpoint().name);
    const DeadlineGuard limit(destination_[0], Clock::now() + kGuardTimeout);
    open_guards(destination_[0], {}, Epoch{}, Flush::deferred);
    refresh_fence(destination_[0]);
  }
  sequences_->raise(source_[0], destination_[0]);
}

// Step 1: everything that need not be in the pause.
Attempt CutoverProtocol::prepare(const Tenants& tenants, const std::function<void()>& catch_up) {
  const RouteChange change{tenants, source_.endpoint().name, destination_.endpoint().name};
  routers_.check(change);
  hit_failpoint("router-checked");
  if (!is_warmed_up_) {
    warm_up_plans();
    if (catch_up) {
      catch_up();
    }
    is_warmed_up_ = true;
  }
  sequences_->raise(source_[0], destination_[0]);

  using enum GuardState;
  Attempt attempt = begin_attempt(directory_, tenants, source_.endpoint().name);
  std::optional<DeadlineGuard> limit(std::in_place, destination_[0], Clock::now() + kGuardTimeout);
  if (attempt.tenants.size() < tenants.size() ||
      change_guards(destination_[0], tenants,
                    {{incoming, away, arriving}, arriving, attempt.epoch}) < tenants.size()) {
    throw RetryableError("move.concurrent",
                         fmt::format("another process has cut over {}", describe(tenants)));
  }
  copy_tenant_sequences(source_[0], destination_[0], config_.sequences,
                        sharding_schema_->tenant_type, attempt);
  WatchdogProcess::get_instance().register_attempt(
      config_,
      {attempt.tenants, attempt.epoch, source_.endpoint().name, destination_.endpoint().name});
  limit.reset();
  stage_routes(change, catch_up);
  hit_failpoint("cutover-prepared");
  return attempt;
}

// Precondition: the attempt is registered, so the watchdog withdraws what a dead process staged.
void CutoverProtocol::stage_routes(const RouteChange& change,
                                   const std::function<void()>& catch_up) {
  const Deadline start = Clock::now();
  try {
    routers_.stage(change);
    if (catch_up && Clock::now() - start > kMaxStagingWithoutCatchUp) {
      catch_up();
    }
  } catch (const std::exception&) {
    const Uninterruptible finish;
    run_ignoring_errors([&] { abort_attempt(change.tenants); });
    throw;
  }
}

// Steps 2 to 5. False if the attempt was invalidated.
bool CutoverProtocol::pause_and_commit_route(const Attempt& attempt,
                                             const ApplyFinalSyncPoint& apply_final_sync_point,
                                             Deadline deadline) {
  routers_.pause(deadline);
  hit_failpoint("cutover-paused");
  arming_.close_guards(source_[0], attempt.tenants, attempt.epoch, deadline);
  hit_failpoint("cutover-closed");
  // The final sync point uses other sessions.
  std::future<void> finishing = run_async([&] {
    const DeadlineGuard source_limit(source_[0], deadline);
    const DeadlineGuard destination_limit(destination_[0], deadline);
    flush_commits(source_[0]);
    sequences_->raise_in_pause(source_[0], destination_[0]);
    copy_tenant_sequences(source_[0], destination_[0], config_.sequences,
                          sharding_schema_->tenant_type, attempt);
  });
  apply_final_sync_point(deadline);
  finishing.get();
  hit_failpoint("cutover-reached");
  return commit_route(directory_, attempt, destination_.endpoint().name);
}

bool CutoverProtocol::open_destination(const Attempt& attempt) {
  const DeadlineGuard limit(destination_[0], Clock::now() + kGuardTimeout);
  return open_guards(destination_[0], attempt.tenants, attempt.epoch, Flush::deferred) ==
         attempt.tenants.size();
}

// Steps 6 and 7, of which only the opening must come before anything else that clients can see.
// Returns when the pause ended.
Deadline CutoverProtocol::roll_forward(const Attempt& attempt) {
  hit_failpoint("cutover-routed");
  std::future<void> repointing = run_async([&] { routers_.activate(); });
  if (!open_destination(attempt)) {
    repointing.wait();
    const DeadlineGuard source_limit(source_[0], Clock::now() + kGuardTimeout);
    const DeadlineGuard destination_limit(destination_[0], Clock::now() + kGuardTimeout);
    flush_commits(destination_[0]);
    recover(attempt.tenants);
    return Clock::now();
  }
  hit_failpoint("cutover-opened");
  std::future<void> redirecting = run_async([&] {
    const DeadlineGuard limit(source_[0], Clock::now() + kGuardTimeout);
    redirect_tenants(source_[0], attempt.tenants, destination_.endpoint().name, attempt.epoch,
                     Flush::deferred);
    hit_failpoint("cutover-redirected");
  });
  // If this finishes first, the clients' new sessions compile only the fence that lists the tenant.
  std::future<void> refreshing = run_async([&] {
    if (arming_.empty()) {
      refresh_fence(destination_[0]);
    }
    const DeadlineGuard limit(destination_[0], Clock::now() + kGuardTimeout);
    flush_commits(destination_[0]);
  });
  repointing.wait();
  routers_.resume_moved(attempt.tenants);
  redirecting.get();
  repointing.get();
  const Deadline ended = Clock::now();
  routers_.end_staging();
  refreshing.get();
  const DeadlineGuard limit(source_[0], Clock::now() + kGuardTimeout);
  flush_commits(source_[0]);
  return ended;
}

// Invalidates this attempt and reopens the source. The destination may be the cause of the failure,
// so the tenants do not wait for it. Returns whether the route was committed nevertheless.
bool CutoverProtocol::abort_attempt(const Tenants& tenants) {
  routers_.invalidate_cache();
  is_warmed_up_ = false;
  Attempt invalidation;
  try {
    invalidation = begin_attempt(directory_, tenants, source_.endpoint().name);
    hit_failpoint("cutover-voided");
    reopen_source(source_[0], invalidation, arming_);
  } catch (const std::exception&) {
    run_ignoring_errors([&] { routers_.resume(tenants); });
    throw;
  }
  if (invalidation.tenants.size() < tenants.size()) {
    return !recover(tenants).empty();
  }
  run_ignoring_errors([&] {
    routers_.resume(tenants);
    routers_.end_staging();
    WatchdogProcess::get_instance().unregister_attempts(tenants);
  });
  const DeadlineGuard limit(destination_[0], Clock::now() + kGuardTimeout);
  cancel_arrival(destination_[0], invalidation);
  return false;
}

Tenants CutoverProtocol::recover(const Tenants& tenants) {
  Tenants moved;
  try {
    moved = recover_attempts(directory_, source_[0], destination_[0], tenants, arming_);
  } catch (const std::exception&) {
    run_ignoring_errors([&] { routers_.release(tenants); });
    throw;
  }
  arming_.forget(moved);
  routers_.release(tenants, subtract(tenants, moved));
  WatchdogProcess::get_instance().unregister_attempts(tenants);
  refresh_fence(source_[0]);
  refresh_fence(destination_[0]);
  return moved;
}

}  // namespace pgreshard
