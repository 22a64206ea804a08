#include "operations/scheduler/health_check.hpp"

#include <fmt/format.h>

#include <mutex>
#include <ranges>

#include "core/directory/mirror.hpp"
#include "core/directory/moves/work.hpp"
#include "core/directory/routes/routes.hpp"
#include "core/directory/schema_migration.hpp"
#include "core/directory/verifications.hpp"
#include "core/postgres/connection/session.hpp"
#include "core/postgres/errors.hpp"
#include "core/util/system/parallel.hpp"
#include "mover/shared/shared_rows.hpp"
#include "operations/rules/schema_health.hpp"

namespace pgreshard {
namespace {

constexpr Duration kMaxCutoverDuration = std::chrono::minutes(1);

// While one of its shards is unreachable, no process can read the slot, however many are running.
Problem describe_unread_slot(const std::string& object, const std::string& source,
                             const std::string& destination, const ShardErrors& shard_errors,
                             const std::string& remedy) {
  for (const std::string& shard : {source, destination}) {
    if (shard_errors.contains(shard)) {
      return {
          "unread-slot.shard-unreachable", object,
          fmt::format("its slot on {} retains WAL while shard {} is unreachable", source, shard),
          fmt::format("restore the connection to shard {}", shard)};
    }
  }
  return {"unread-slot", object,
          fmt::format("nobody reads its slot, so {} keeps more and more WAL", source), remedy};
}

void add_move_problems(const Move& move, const ShardErrors& shard_errors, Problems& problems) {
  // Reports list no reverse replication, so its own id would mean nothing to the operator.
  const std::string name =
      move.reverses && std::ranges::all_of(move.tenants, &TenantState::is_reverse_replication)
          ? fmt::format("the reverse replication of move {}", move.reverses->value)
          : fmt::format("move {}", move.id.value);
  std::map<std::string, Tenants> alarms;
  for (const TenantState& part : move.tenants) {
    if (!part.alarm.empty() && !has_ended(part.stage)) {
      alarms[part.alarm].push_back(part.tenant);
    }
  }
  for (const auto& [alarm, tenants] : alarms) {
    problems.push_back({"alarm", fmt::format("{}, {}", name, describe(tenants)), alarm});
  }
  const Tenants blocked = move.select_tenants([&](const TenantState& part) {
    return part.stage == Stage::cutover &&
           (move.holder.empty() || part.in_stage > kMaxCutoverDuration);
  });
  if (!blocked.empty()) {
    problems.push_back(
        {"blocked", fmt::format("{}, {}", name, describe(blocked)),
         move.holder.empty() ? "the cutover was interrupted, and writes may be refused"
                             : "cannot cut over: " + move.progress.waiting,
         move.holder.empty() ? "run `pgreshard resume` now" : "see docs/runbook.md"});
  }
  if (move.has_stream && move.holder.empty()) {
    problems.push_back(
        describe_unread_slot(name, move.source, move.destination, shard_errors,
                             "run `pgreshard worker`, `resume`, `cutover` or `abort`"));
  }
}

void add_mirror_problems(Directory& directory, const MirrorRecord& mirror,
                         const ShardErrors& shard_errors, Problems& problems) {
  for (const FeedRecord& feed : mirror.feeds) {
    const std::string name = "the mirror of " + feed.shard;
    if (!feed.alarm.empty()) {
      problems.push_back({"alarm", name, feed.alarm});
    } else if (feed.holder.empty()) {
      problems.push_back(
          describe_unread_slot(name, feed.shard, {}, shard_errors,
                               "run `pgreshard mirror`, or `pgreshard mirror --stop`"));
    }
  }
  for (const std::string& shard : find_unmirrored_shards(directory)) {
    problems.push_back({"mirror.no-feed", "shard " + shard,
                        "serves tenants, and has no feed to the mirror",
                        "start `pgreshard mirror` again, with this shard in its configuration"});
  }
}

}  // namespace

FleetProbe probe_shards(const Config& config) {
  std::mutex mutex;
  FleetProbe probe;
  std::vector<SharedRowStatus> shared_rows(config.shards.size());
  std::vector<Problems> schema_problems(config.shards.size());
  run_in_parallel(config.shards.size(), [&](std::size_t index) {
    try {
      Session session(config.shards[index]);
      shared_rows[index] = read_shared_row_status(session, has_reference_rules(config));
      schema_problems[index] = find_schema_problems(session, config);
    } catch (const ConnectionLost& error) {
      const std::scoped_lock lock(mutex);
      probe.shard_errors[config.shards[index].name] = error.what();
    }
  });
  for (SharedRowStatus& status : shared_rows) {
    probe.shared_rows.add(std::move(status));
  }
  probe.schema_problems.append_range(schema_problems | std::views::join);
  return probe;
}

Problems check_health(Directory& directory, const std::vector<Move>& moves,
                      const FleetProbe& probe) {
  ShardErrors shard_errors = probe.shard_errors;
  Problems problems;
  for (const Move& move : moves) {
    add_move_problems(move, shard_errors, problems);
  }
  if (const std::optional<MirrorRecord> mirror = find_mirror(directory)) {
    add_mirror_problems(directory, *mirror, shard_errors, problems);
  }
  for (const auto& [shard, tenants] : load_pending_fences(directory)) {
    shard_errors.erase(shard);
    problems.push_back(
        {"lost-shard", shard,
         fmt::format("was given up, and would still accept the writes of {}", describe(tenants)),
         "if it returns, run `pgreshard resume` before any client can reach it"});
  }
  for (const auto& [shard, error] : shard_errors) {
    if (directory.installation().find(shard) != nullptr) {
      problems.push_back({"shard.unreachable", "shard " + shard, error,
                          fmt::format("start its server, or correct shards.{}.url", shard)});
    }
  }
  problems.append_range(probe.schema_problems);
  problems.append_range(find_unfinished_migration(directory));
  problems.append_range(probe.shared_rows.list_problems(has_workers(directory)));
  if (const std::optional<std::string> ended = find_failed_fleet_verification(directory)) {
    problems.push_back(
        {"verify.failed", "the fleet",
         fmt::format("the verification that ended at {} found problems", *ended),
         "run `pgreshard verify`, apply its remedies, and repeat until it is clean"});
  }
  return problems;
}

}  // namespace pgreshard
