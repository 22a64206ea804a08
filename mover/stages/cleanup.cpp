#include "mover/stages/cleanup.hpp"

#include <spdlog/spdlog.h>

#include "copier/deletion.hpp"
#include "core/directory/moves/seals.hpp"
#include "core/util/system/failpoint.hpp"
#include "core/util/system/interrupt.hpp"
#include "cutover/fence/guards.hpp"
#include "cutover/fence/joined_fence.hpp"
#include "mover/monitors/wal_limits.hpp"
#include "mover/replication/throttle.hpp"
#include "mover/rollback/resealing.hpp"
#include "mover/split/part_moves.hpp"
#include "mover/stages/abort.hpp"
#include "mover/stages/stages.hpp"
#include "mover/verification/sealing.hpp"
#include "planner/cross_tenant_references.hpp"
#include "planner/uncovered_rows.hpp"

namespace pgreshard {
namespace {

// Ends reverse replication into these old copies. Returns problems for those that a tenant is
// really returning to.
Problems stop_reverse_replication(LeasedMove& leased_move, const Tenants& tenants) {
  Problems problems;
  for (const Move& other : load_moves_of_tenants(leased_move.directory(), tenants)) {
    if (other.reverses != leased_move.record().id) {
      continue;
    }
    const Tenants affected = intersect(other.get_copying_tenants(), tenants);
    const Tenants replicated = intersect(affected, other.get_reverse_replicated_tenants());
    if (!replicated.empty()) {
      abort_tenants(leased_move.config(), leased_move.directory(), other.id, replicated);
    }
    for (const TenantId& tenant : subtract(affected, replicated)) {
      problems.push_back({"cleanup.rollback-running", tenant.text,
                          fmt::format("is moving back to its old copy on {}", other.destination),
                          "finish that move with `pgreshard resume`, or abort it"});
    }
  }
  return problems;
}

// Those of `tenants` whose old copy reverse replication has kept equal to the owner's rows.
Tenants compare_replicated_copies(LeasedMove& leased_move, const Tenants& tenants) {
  Tenants equal;
  for (const Move& other : load_moves_of_tenants(leased_move.directory(), tenants)) {
    const Tenants replicated = intersect(tenants, other.get_reverse_replicated_tenants());
    if (other.reverses == leased_move.record().id && !replicated.empty()) {
      run_with_leased_move(
          leased_move.config(), leased_move.directory(), other.id, Lease::AcquireMode::preempt,
          [&](LeasedMove& reverse) {
            equal.append_range(find_equal_old_copies(
                reverse, intersect(replicated, reverse.record().get_reverse_replicated_tenants())));
            return RunResult::finished;
          });
    }
  }
  return equal;
}

Tenants exclude_tenants_with_problems(const Tenants& tenants, const Problems& problems) {
  Tenants failed;
  for (const Problem& problem : problems) {
    if (problem.severity == Problem::Severity::error) {
      failed.push_back({problem.object});
    }
  }
  return subtract(tenants, failed);
}

}  // namespace

RunResult wait_while_paused(LeasedMove& move) {
  Throttle throttle(move.config(), move.record().id, move.progress());
  Deadline next_wal_check;
  return run_follow_loop(move.lease(), Duration(100), [&] {
    if (!throttle.is_paused()) {
      return StepResult::finished;
    }
    // The move's other tenants may have a slot, which no process reads meanwhile.
    if (move.record().has_stream && Clock::now() >= next_wal_check) {
      enforce_all_wal_limits(move.config());
      next_wal_check = Clock::now() + std::chrono::seconds(5);
    }
    move.progress().advance("about to clean up");
    move.progress().wait(kPausedReason);
    return StepResult::idle;
  });
}

Problems run_cleanup_stage(LeasedMove& leased_move, const Tenants& tenants) {
  leased_move.progress().advance("checking the old copy");
  // These have no seal, so their replication may end only after they have entered `cleanup`.
  const Tenants equal = compare_replicated_copies(
      leased_move, intersect(tenants, leased_move.record().get_tenants_in(Stage::hold)));
  Problems problems = stop_reverse_replication(leased_move, subtract(tenants, equal));
  leased_move.reload();
  const StreamConfig stream_config = leased_move.get_old_copy_stream_config();
  SessionPool old_shard = stream_config.make_reader_pool(stream_config.destination);
  take_over(old_shard[0], stream_config);
  const Scope all_tenants = leased_move.read_scope(old_shard[0], tenants);

  Tenants cleared;
  const auto check_old_copies = [&](const Tenants& candidates, bool compare_with_seals) {
    if (const Tenants group = exclude_tenants_with_problems(candidates, problems); !group.empty()) {
      const Problems found =
          check_old_copy(leased_move.config(), leased_move.directory(), leased_move.record(),
                         all_tenants.with_tenants(group), old_shard, compare_with_seals);
      problems.append_range(found);
      cleared.append_range(exclude_tenants_with_problems(group, found));
    }
  };
  const Tenants held = intersect(tenants, leased_move.record().get_tenants_in(Stage::hold));
  check_old_copies(subtract(held, equal), true);
  check_old_copies(intersect(held, equal), false);
  // Once deletion has begun, the seal can no longer match.
  check_old_copies(intersect(tenants, leased_move.record().get_tenants_in(Stage::cleanup)), false);
  // Deletion disables foreign keys, so it would leave another tenant's row with a dangling
  // reference.
  problems.append_range(
      find_failing_tenants(leased_move, intersect(cleared, held), [&](const Tenants& batch) {
        return find_cross_tenant_references(old_shard[0], all_tenants.with_tenants(batch)).problems;
      }));
  cleared = exclude_tenants_with_problems(cleared, problems);
  if (!intersect(cleared, held).empty()) {
    refuse_on_errors(find_uncovered_rows(old_shard[0], all_tenants.sharding_schema()));
  }
  hit_failpoint("cleanup-checked");
  enter_cleanup(leased_move.directory(), leased_move.lease().get_fencing_token(), cleared);
  leased_move.reload();
  hit_failpoint("cleanup-entered");
  problems.append_range(stop_reverse_replication(leased_move, intersect(cleared, equal)));
  cleared = intersect(cleared, leased_move.record().get_tenants_in(Stage::cleanup));
  if (!cleared.empty()) {
    leased_move.mark_connected();
    spdlog::info("move {}, {}: cleanup", leased_move.record().id.value, describe(cleared));
    record_deleted_parents(old_shard[0], all_tenants.with_tenants(cleared),
                           stream_config.chunk_bytes);
    delete_throttled(leased_move, stream_config, all_tenants.with_tenants(cleared), "cleanup");
    mark_copies_deleted(old_shard[0], cleared);
    end_parent_replication(leased_move, cleared, stream_config.destination.name);
    leased_move.enter(cleared, Stage::done);
    delete_seals(leased_move.directory(), leased_move.record().id, cleared);
  }
  return problems;
}

void delete_throttled(LeasedMove& leased_move, const StreamConfig& stream_config,
                      const Scope& scope, std::string_view purpose) {
  Throttle throttle(leased_move.config(), leased_move.record().id, leased_move.progress(),
                    purpose == "cleanup");
  SessionPool probe(stream_config.destination, 1, stream_config.session_options());
  std::mutex probe_mutex;
  leased_move.progress().advance("deleting", 0);
  const std::int64_t rows =
      delete_copy(stream_config, scope.without_replicated_parents(), purpose,
                  [&](double fraction, std::int64_t bytes) {
                    leased_move.progress().advance("deleting", fraction, bytes);
                    throttle.pace(bytes);
                    const std::scoped_lock lock(probe_mutex);
                    while (!throttle.allows_work({&probe[0]})) {
                      sleep_interruptibly(Duration(100));
                    }
                  });
  spdlog::info("move {}: deleted {} rows of {} from {}", leased_move.record().id.value, rows,
               describe(scope.tenants()), stream_config.destination.name);
}

void refuse_for_tenants(Directory& directory, MoveId move, Problems problems) {
  std::map<std::string, std::string> alarms;
  for (Problem& problem : problems) {
    if (problem.severity == Problem::Severity::error) {
      alarms.try_emplace(problem.object, problem.cause + "; " + problem.remedy);
    }
    problem.object = describe(Tenants{{problem.object}});
  }
  for (const auto& [tenant, alarm] : alarms) {
    set_alarm(directory, move, {{tenant}}, alarm);
  }
  refuse_on_errors(problems);
}

}  // namespace pgreshard
