#include "mover/shared/shared_rows.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "copier/shared/action_runner.hpp"
#include "copier/shared/shared_row_decoder.hpp"
#include "core/directory/schema_migration.hpp"
#include "core/ownership/fence_state.hpp"
#include "core/ownership/schema_reader.hpp"
#include "core/postgres/connection/transaction.hpp"
#include "core/postgres/replication/snapshot.hpp"
#include "core/util/system/interrupt.hpp"
#include "cutover/fence/guards.hpp"

namespace pgreshard {
namespace {

// Returns true when the stream has done the work, or false once `copy` has the lock instead.
bool wait_for_stream(SharedRowCopy& copy, const SharedRowSet& rows, const Endpoint& origin,
                     Synchronization synchronization) {
  if (copy.try_lock()) {
    return false;
  }
  if (synchronization == Synchronization::take_over) {
    // The writer is found by its application_name, and would end a session with the same one.
    Transaction renamed(copy.get_session(),
                        "BEGIN; SET LOCAL application_name = 'pgreshard shared row stream'");
    for (; !copy.try_lock(); sleep_interruptibly(Duration(2))) {
      copy.get_session().run("SELECT pg_stat_clear_snapshot()");
      terminate_shared_copy_writer(copy.get_session(), rows.name);
    }
    renamed.commit();
    return false;
  }
  Session session(origin);
  if (synchronization == Synchronization::compare) {
    session.run(build_emit_request_sql(rows.name, "table"));
  }
  const Lsn position =
      Lsn::parse(session.run(build_emit_request_sql(rows.name, "position")).front().view(0));
  const ReportedBlocker blocker(fmt::format("the stream of the {} to {} must catch up",
                                            describe(rows), copy.get_session().name()));
  for (Duration delay{1}; !copy.try_lock(); delay = std::min(delay * 2, Duration(100))) {
    const auto state = find_shared_copy_state(copy.get_session(), rows.name);
    if (state && state->is_streaming && state->origin == origin.name &&
        state->position >= position) {
      return true;
    }
    sleep_interruptibly(delay);
  }
  return false;
}

void compare_and_write(SharedRowCopy& copy, const SharedRowSet& rows, const Endpoint& origin) {
  for (bool is_written = false; !is_written && copy.refresh_is_needed();) {
    Session session(origin, {"pgreshard shared rows"});
    session.run(kReaderSetup);
    const Transaction snapshot(session, kBeginSnapshot);
    if (!serves_origin(session, rows)) {
      return;
    }
    // Any query keeps the snapshot's session from timing out.
    copy.compare(session.run("SELECT pg_export_snapshot()").front().text(0),
                 [&] { session.run("SELECT"); });
    copy.begin_write();
    is_written = copy.write(session, std::nullopt);
  }
}

}  // namespace

bool has_reference_rules(const Config& config) {
  return std::ranges::any_of(config.tenancy.tables, [](const TableRule& rule) {
    return rule.role == TableRole::reference || rule.nulls == NullTenantRule::reference;
  });
}

SharedRowSet make_mirrored_row_set(const std::shared_ptr<const ShardingSchema>& sharding_schema) {
  SharedRowSet rows = make_reference_row_set(sharding_schema);
  rows.tables = sharding_schema->with_role(TableRole::reference);
  return rows;
}

bool serves_origin(Session& origin, const SharedRowSet& rows) {
  const std::optional<TenantId> base = rows.get_base();
  return !base ||
         !origin
              .prepared(
                  "SELECT FROM pgreshard.guards JOIN pgreshard.fenced_splits USING (tenant) "
                  "WHERE tenant = $1 AND state IN ('open', 'armed', 'closed')",
                  {base->text})
              .empty();
}

void require_writable_copy(const Config& config, Session& shard, const SharedRowSet& rows,
                           const SharedRowTarget& target) {
  if (target.is_mirror) {
    return;
  }
  if (shard.run("SELECT to_regclass('pgreshard.shared_row_copies')").front().is_null(0) ||
      (!rows.get_base() && !accepts_reference_rows(shard, rows.get_schema()))) {
    throw PreconditionError(Problem{"shared-rows.not-installed", "shard " + shard.name(),
                                    "is not installed for the present rules",
                                    "run `pgreshard install`"});
  }
  shard.run(build_shard_identity_check(shard.name(), Directory(config).installation().fleet));
}

bool is_deferred_by_migration(const Config& config, const SharedRowTarget& target) {
  Directory directory(config);
  return load_schema_migration(directory).deferred_targets.contains(target.endpoint.name);
}

Problems synchronize_shared_rows(const Config& config, const SharedRowSet& rows,
                                 const Endpoint& origin, const SharedRowTarget& target,
                                 Synchronization synchronization) {
  if (rows.tables.empty()) {
    return {};
  }
  SharedRowCopy copy(config, rows, origin, target);
  if (!copy.refresh_is_needed()) {
    return {};
  }
  if (!wait_for_stream(copy, rows, origin, synchronization) &&
      !is_deferred_by_migration(config, target)) {
    require_writable_copy(config, copy.get_session(), rows, target);
    compare_and_write(copy, rows, origin);
  }
  return describe_row_conflicts(copy.get_session(), Duration(0), rows.name);
}

void catch_up_reference_rows(const Config& config,
                             const std::shared_ptr<const ShardingSchema>& sharding_schema,
                             const std::string& shard) {
  if (shard == config.default_home().name) {
    return;
  }
  for (const Problem& problem : synchronize_shared_rows(
           config, make_reference_row_set(sharding_schema), config.default_home(),
           {config.shard(shard)}, Synchronization::catch_up)) {
    spdlog::warn("{}", describe(problem));
  }
}

void finish_referential_actions(const Config& config, const std::string& shard,
                                const Tenants& tenants, Duration max_age) {
  if (!has_reference_rules(config) && std::ranges::none_of(tenants, [](const TenantId& tenant) {
        return tenant.text.contains('#');
      })) {
    return;
  }
  Session session(config.shard(shard));
  if (!session.run("SELECT FROM pgreshard.referential_actions LIMIT 1").empty()) {
    for (const SharedRowSet& rows : list_shared_row_sets(read_sharding_schema(session, config))) {
      run_actions_for_arrivals(session, rows, tenants, max_age);
    }
  }
}

}  // namespace pgreshard
