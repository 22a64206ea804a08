#include "mover/stages/cutover.hpp"

#include <spdlog/spdlog.h>

#include <ranges>

#include "core/util/bisect.hpp"
#include "core/util/system/interrupt.hpp"
#include "mover/rollback/prepared_reverse.hpp"
#include "mover/shared/shared_rows.hpp"
#include "mover/split/part_moves.hpp"
#include "mover/stages/hooks.hpp"
#include "mover/stages/stages.hpp"
#include "mover/wave/wave_stream.hpp"
#include "planner/cross_tenant_references.hpp"
#include "planner/differences/differences.hpp"
#include "planner/uncovered_rows.hpp"

namespace pgreshard {
namespace {

// A transaction takes an advisory lock for each armed tenant that it writes, and the server's lock
// table is small.
constexpr std::size_t kMaxArmedTenants = 200;
constexpr Duration kMaxAttemptDelay{10000};
constexpr Duration kShardComparisonInterval{10000};
// The old owner has run every referential action that is older than the last round of attempts.
constexpr Duration kMaxCutoverAge = std::chrono::hours(1);

}  // namespace

void record_hold(LeasedMove& move, const Tenants& tenants, const std::vector<double>& pauses_ms) {
  if (!tenants.empty()) {
    finish_referential_actions(move.config(), move.record().destination, tenants, kMaxCutoverAge);
    enter_hold(move.directory(), move.lease().get_fencing_token(), tenants, move.config().move.hold,
               pauses_ms);
    spdlog::info("move {}, {}: now served by {}", move.record().id.value, describe(tenants),
                 move.record().destination);
    move.reload();
  }
}

void run_cutover_hook(LeasedMove& move, const CommandLine& command, const Tenants& tenants) {
  for (const TenantId& tenant : tenants) {
    run_hook(move.config().hooks, command,
             {{"move", std::to_string(move.record().id.value)},
              {"tenant", tenant.text},
              {"from", move.record().source},
              {"to", move.record().destination}});
  }
}

bool CutoverStage::run(const Tenants& tenants) {
  replicator_.release_worker_sessions();
  if (const std::optional<std::string> blocker = reference_barrier_.find_blocker(tenants)) {
    move_.progress().wait(*blocker);
    return false;
  }
  refuse_shard_differences();
  arm(tenants);
  const std::vector<Tenants> groups = get_due_groups(tenants);
  if (groups.empty()) {
    return false;
  }
  if (!std::exchange(has_prepared_reverse_, true)) {
    prepare_reverse_stream(move_, *replicator_.sharding_schema(), get_armed_tenants());
  }
  if (!is_ready_for_pause()) {
    return false;
  }
  advance_prepared_stream(move_, replicator_);
  Tenants moved;
  std::vector<double> pauses_ms;
  for (const Tenants& group : groups) {
    if (stop_requested() || replicator_.snapshot().empty() ||
        replicator_.get_stream().get_reference_monitor().found()) {
      break;
    }
    if (const auto pause = run_before_cutover_hook(group) ? attempt_cutover(group) : std::nullopt) {
      moved.append_range(group);
      pauses_ms.resize(moved.size(), *pause);
    }
  }
  has_prepared_reverse_ = moved.empty();
  record_hold(move_, moved, pauses_ms);
  replicator_.cutover_protocol().wait_for_client_reconnects();
  if (replicator_.snapshot().empty()) {
    replicator_.get_stream().resume_after_timeout();
  }
  return !moved.empty();
}

std::optional<double> CutoverStage::attempt_cutover(const Tenants& group) {
  const DirectoryPin pin(move_.directory());
  const auto apply_final_sync_point = [&](Deadline deadline) {
    reference_barrier_.request_position(deadline);
    replicator_.apply_final_sync_point(deadline);
    reference_barrier_.wait_for_position(deadline);
    if (replicator_.get_stream().get_reference_monitor().found()) {
      throw TimedOut(
          "a row has just gained a reference to another tenant's row [cutover.new-reference]");
    }
  };
  const CutoverProtocol::Outcome outcome = replicator_.cutover_protocol().cut_over(
      group, apply_final_sync_point, [&] { catch_up_until_stable(); });
  replicator_.get_stream().get_sync_points().unlock_tables();
  if (outcome.moved) {
    replicator_.release(group);
    for (const TenantId& tenant : group) {
      armed_.erase(tenant);
    }
    return outcome.pause.count();
  }
  const int failure_count = armed_.at(group.front()).failure_count + 1;
  // Each attempt blocks the tenant, so most of the time should pass between attempts.
  const Duration delay = std::min(move_.config().move.max_pause * failure_count, kMaxAttemptDelay);
  for (const TenantId& tenant : group) {
    armed_[tenant] = {failure_count, Clock::now() + delay};
  }
  const std::string reason =
      fmt::format("cutover attempt {} of {} was aborted after {}: {}", failure_count,
                  describe(group), format_duration(outcome.pause), outcome.blocker);
  spdlog::warn("{}; trying again in {} [retry.cutover]", reason, format_duration(delay));
  move_.progress().wait(reason);
  return std::nullopt;
}

void CutoverStage::disarm() {
  const Tenants tenants = get_armed_tenants();
  armed_.clear();
  replicator_.get_stream().get_reference_monitor().stop();
  if (!tenants.empty()) {
    replicator_.cutover_protocol().cancel_cutover(tenants);
  }
  has_prepared_reverse_ = false;
  drop_prepared_stream(move_);
}

// The preflight check is as old as the move. A rollback is never refused for a difference.
void CutoverStage::refuse_shard_differences() {
  if (move_.record().reverses || Clock::now() < next_shard_comparison_) {
    return;
  }
  ReplicationStream& stream = replicator_.get_stream();
  refuse_on_errors(compare_move_shards(move_.config(), *replicator_.sharding_schema(),
                                       stream.get_sync_points().source(),
                                       stream.get_sync_points().destination()));
  next_shard_comparison_ = Clock::now() + kShardComparisonInterval;
}

void CutoverStage::arm(const Tenants& tenants) {
  const Tenants candidates = subtract(tenants, get_armed_tenants());
  if (replicator_.get_stream().get_reference_monitor().found()) {
    exclude_cross_tenant_references(get_armed_tenants());
    monitor_cross_tenant_references();
  }
  const std::size_t capacity =
      move_.record().together ? candidates.size() : kMaxArmedTenants - armed_.size();
  const Tenants batch =
      exclude_cross_tenant_references({std::from_range, candidates | std::views::take(capacity)});
  if (batch.empty()) {
    return;
  }
  refuse_uncovered_rows(move_.config().shard(move_.record().source),
                        *replicator_.sharding_schema());
  replicate_parents_for_buckets(move_.config(), move_.record(), *replicator_.sharding_schema(),
                                batch);
  move_.enter(batch, Stage::cutover);
  for (const TenantId& tenant : batch) {
    armed_[tenant] = {};
  }
  monitor_cross_tenant_references();
  // Arming waits for every older snapshot, including ours.
  replicator_.get_stream().get_sync_points().release_snapshot();
  replicator_.cutover_protocol().arm(batch);
}

// The preflight check is as old as the move, and verification sees only outgoing references.
// Returns the tenants that have no cross-tenant reference, and fails the others.
Tenants CutoverStage::exclude_cross_tenant_references(const Tenants& tenants) {
  Tenants independent;
  bisect(tenants, [&](const Tenants& batch) {
    Session source(move_.config().shard(move_.record().source));
    const CrossTenantReferences references =
        find_cross_tenant_references(source, Scope(replicator_.sharding_schema(), batch));
    if (move_.record().together) {
      refuse_on_errors(references.problems);
    } else if (batch.size() > 1 && (references.within_scope || has_errors(references.problems))) {
      return true;
    }
    if (!has_errors(references.problems)) {
      independent.append_range(batch);
      return false;
    }
    return_to_verify(batch);
    for (const Problem& found : references.problems) {
      problems_.push_back({found.code, batch.front().text, found.object + ": " + found.cause,
                           "abort those tenants, and " + found.remedy});
    }
    return false;
  });
  return independent;
}

// The search is not repeated in the pause, so replay examines each row that changes after it.
void CutoverStage::monitor_cross_tenant_references() {
  replicator_.get_stream().get_reference_monitor().start(
      replicator_.get_stream().scope().with_tenants(get_armed_tenants()), move_.record().together);
}

void CutoverStage::return_to_verify(const Tenants& tenants) {
  replicator_.cutover_protocol().cancel_cutover(tenants);
  move_.enter(tenants, Stage::verify);
  move_.complete(tenants);
  for (const TenantId& tenant : tenants) {
    armed_.erase(tenant);
  }
}

Tenants CutoverStage::get_armed_tenants() const {
  return {std::from_range, armed_ | std::views::keys};
}

std::vector<Tenants> CutoverStage::get_due_groups(const Tenants& tenants) const {
  std::vector<Tenants> groups;
  for (const TenantId& tenant : intersect(get_armed_tenants(), tenants)) {
    if (Clock::now() < armed_.at(tenant).next_attempt) {
      continue;
    }
    if (groups.empty() || !move_.record().together) {
      groups.emplace_back();
    }
    groups.back().push_back(tenant);
  }
  return groups;
}

bool CutoverStage::is_ready_for_pause() {
  move_.progress().advance("cutting over");
  if (const std::optional<std::string> blocker =
          replicator_.cutover_protocol().find_arming_blocker()) {
    move_.progress().wait(*blocker);
    return false;
  }
  // The final sync point applies what is written while the previous one is applied.
  const Duration max_pause = move_.config().move.max_pause;
  if (const Duration lag = replicator_.catch_up(); lag > max_pause / 2) {
    move_.progress().wait(fmt::format("replay is {} behind, more than half of move.max_pause ({})",
                                      format_duration(lag), format_duration(max_pause)));
    return false;
  }
  return true;
}

// Runs it before the first attempt only. Returns whether the attempt may start.
bool CutoverStage::run_before_cutover_hook(const Tenants& group) {
  const CommandLine& hook = move_.config().hooks.before_cutover;
  if (hook.empty() || armed_.at(group.front()).failure_count > 0) {
    return true;
  }
  try {
    run_cutover_hook(move_, hook, group);
  } catch (const Interrupted&) {
    return false;
  } catch (const OperationError& error) {
    return_to_verify(group);
    for (const TenantId& tenant : group) {
      problems_.push_back({"hook", tenant.text, fmt::format("was not cut over: {}", error.what()),
                           "correct the before_cutover hook, and run the command again"});
    }
    return false;
  }
  replicator_.catch_up();
  return true;
}

// Repeats catch_up() until a pass takes at least 75% of the previous one, to minimize the changes
// that are applied in the pause.
void CutoverStage::catch_up_until_stable() {
  Duration previous = move_.config().move.max_pause;
  for (Duration lag = replicator_.catch_up(); lag < previous * 3 / 4;
       lag = replicator_.catch_up()) {
    previous = lag;
  }
}

}  // namespace pgreshard
