#include "mover/shared/reference_barrier.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "copier/backfill/row_transfer.hpp"
#include "copier/shared/shared_row_decoder.hpp"
#include "core/directory/moves/work.hpp"
#include "core/ownership/references.hpp"
#include "core/util/sql_text.hpp"
#include "mover/shared/shared_rows.hpp"

namespace pgreshard {
namespace {

// A conflict is retried every second, and can end with a later change.
constexpr Duration kMaxTransientConflict = std::chrono::seconds(4);

bool wait_for_reference(Session& shard, Lsn position, Duration timeout) {
  return shard
      .prepared("SELECT pgreshard.wait_for_reference($1, $2)",
                {position.text(), fmt::format("{} ms", timeout.count())})
      .front()
      .boolean(0);
}

// One of `keys` to which a row of `scope` refers, if there is any.
std::optional<Key> find_referenced_key(Session& source, const Scope& scope,
                                       const ClassifiedTable& table, const Keys& keys) {
  for (const auto& [child, key] : list_incoming_keys(scope.sharding_schema(), table)) {
    if (keys.empty() || child->role != TableRole::tenant) {
      continue;
    }
    const Rows found = source.run(
        build_select_sql(table, get_identity_columns(table),
                         fmt::format("{} AND EXISTS (SELECT FROM {} child WHERE {} AND {}) LIMIT 1",
                                     build_identity_condition(table, keys, "t"), child->relation(),
                                     build_foreign_key_join(*key, table, "child", "t"),
                                     scope.holds(*child, "child"))));
    if (!found.empty()) {
      return found.front().values();
    }
  }
  return std::nullopt;
}

std::string describe_lagging_copy(const std::string& shard) {
  return fmt::format("the stream of the reference rows to {} has not caught up", shard);
}

}  // namespace

ReferenceBarrier::ReferenceBarrier(const Config& config, Directory& directory,
                                   const std::shared_ptr<const ShardingSchema>& sharding_schema,
                                   std::string source, const std::string& destination)
    : config_(config),
      directory_(directory),
      rows_(make_reference_row_set(sharding_schema)),
      source_(std::move(source)),
      home_(config.default_home(), 1),
      destination_(config.shard(destination), 1) {}

std::optional<std::string> ReferenceBarrier::find_blocker(const Tenants& tenants) {
  if (rows_.tables.empty()) {
    return std::nullopt;
  }
  const bool has_writes =
      home_[0].run(fmt::format("SELECT {}", kHasReferenceWrites)).front().boolean(0);
  SessionPool source(config_.shard(source_), 1);
  if (auto blocker = catch_up(destination_, has_writes, true).or_else([&] {
        return catch_up(source, has_writes, false);
      })) {
    return blocker;
  }
  Problems problems = find_conflicting_references(tenants, source[0], source, true);
  problems.append_range(find_conflicting_references(tenants, source[0], destination_, false));
  conflict_timeout_ = !has_errors(problems)
                          ? kNoDeadline
                          : std::min(conflict_timeout_, Clock::now() + kMaxTransientConflict);
  if (Clock::now() >= conflict_timeout_) {
    throw PreconditionError(problems);
  }
  return problems.empty() ? std::nullopt : std::optional(describe(problems.front()));
}

std::optional<std::string> ReferenceBarrier::catch_up(SessionPool& shard, bool has_writes,
                                                      bool is_destination) {
  const bool needs_stream = has_writes && is_destination;
  const std::string& name = shard.endpoint().name;
  if (name == home_.endpoint().name) {
    return std::nullopt;
  }
  if (const auto state = find_shared_copy_state(shard[0], rows_.name);
      state && state->is_streaming) {
    const Lsn position =
        Lsn::parse(home_[0].run(build_emit_request_sql(rows_.name, "position")).front().view(0));
    return wait_for_reference(shard[0], position, config_.move.max_pause)
               ? std::nullopt
               : std::optional(describe_lagging_copy(name));
  }
  if (needs_stream && has_workers(directory_)) {
    return describe_lagging_copy(name) + "; the worker's log has any error";
  }
  if (needs_stream) {
    throw PreconditionError(
        Problem{"shared-rows.no-worker", "shard " + name,
                "reference rows are written on home, and no worker streams them to this shard",
                "start `pgreshard worker`, keep it running, and run the command again"});
  }
  if (compared_.insert(name).second || has_writes) {
    home_.release_sessions();
    shard.release_sessions();
    catch_up_reference_rows(config_, rows_.scope.share_sharding_schema(), name);
  }
  return std::nullopt;
}

// With `is_source`, the rows that `shard` retains; otherwise those that it rejects.
Problems ReferenceBarrier::find_conflicting_references(const Tenants& tenants, Session& source,
                                                       SessionPool& shard, bool is_source) {
  if (shard.endpoint().name == home_.endpoint().name) {
    return {};
  }
  const Scope scope(rows_.scope.share_sharding_schema(), tenants);
  Problems problems;
  for (auto [table, conflicts] : load_row_conflicts(shard[0], rows_)) {
    std::erase_if(conflicts,
                  [&](const auto& each) { return each.second.is_retained != is_source; });
    const Keys keys(std::from_range, conflicts | std::views::keys);
    if (const std::optional<Key> key = find_referenced_key(source, scope, *table, keys)) {
      const bool is_transient =
          std::ranges::all_of(conflicts | std::views::values, &RowConflict::is_transient);
      problems.push_back(
          {is_source ? "shared-rows.retained" : "shared-rows.rejected", describe(tenants),
           fmt::format("refers to {} {}, which {} {}", table->name.display(),
                       describe(get_identity_columns(*table), *key), shard.endpoint().name,
                       is_source ? "has to keep in its old version" : "cannot write"),
           "apply the remedy that `pgreshard status` shows for that row, and run the command again",
           is_transient ? Problem::Severity::warning : Problem::Severity::error});
    }
  }
  return problems;
}

void ReferenceBarrier::request_position(Deadline deadline) {
  requested_position_.reset();
  if (rows_.tables.empty() || destination_.endpoint().name == home_.endpoint().name) {
    return;
  }
  Session& home = home_[0];
  const DeadlineGuard timeout(home, deadline);
  const Rows requested = home.run(fmt::format(
      "{} WHERE {}", build_emit_request_sql(rows_.name, "position"), kHasReferenceWrites));
  if (!requested.empty()) {
    requested_position_ = Lsn::parse(requested.front().view(0));
  }
}

void ReferenceBarrier::wait_for_position(Deadline deadline) {
  if (!requested_position_) {
    return;
  }
  Session& destination = destination_[0];
  const DeadlineGuard timeout(destination, deadline);
  // Half of the time that is left, so that the statement ends without being cancelled.
  if (!wait_for_reference(destination, *requested_position_,
                          std::chrono::floor<Duration>(deadline - Clock::now()) / 2)) {
    throw TimedOut(describe_lagging_copy(destination.name()));
  }
}

}  // namespace pgreshard
