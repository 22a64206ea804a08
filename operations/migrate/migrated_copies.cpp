#include "operations/migrate/migrated_copies.hpp"

#include <fmt/format.h>

#include <set>

#include "copier/backfill/indexes.hpp"
#include "core/directory/moves/seals.hpp"
#include "core/ownership/schema_reader.hpp"
#include "core/util/sql_text.hpp"
#include "core/util/system/interrupt.hpp"
#include "mover/stages/stages.hpp"
#include "mover/verification/sealing.hpp"
#include "operations/migrate/migration_progress.hpp"
#include "operations/sql/request_table_repairs.hpp"
#include "operations/sql/table_fingerprints.hpp"

namespace pgreshard {
namespace {

// The old copies of one move that have a valid seal, and that no stream writes to.
struct SealedCopies {
  Move move;
  Tenants tenants;
};

std::vector<SealedCopies> find_sealed_copies(Directory& directory) {
  const std::vector<Move> moves = load_live_moves(directory);
  std::vector<SealedCopies> copies;
  for (const Move& move : moves) {
    Tenants candidates = move.get_tenants_in(Stage::hold);
    for (const Move& other : moves) {
      if (other.reverses == move.id) {
        candidates = subtract(candidates, subtract(other.get_copying_tenants(),
                                                   other.get_tenants_in(Stage::planned)));
      }
    }
    Tenants sealed;
    for (const SealBatch& batch : load_seal_batches(directory, move.id, candidates)) {
      if (batch.version != SealBatch::kFailedVersion) {
        sealed.append_range(batch.seals | std::views::transform(&SealBatch::Seal::tenant));
      }
    }
    if (!sealed.empty()) {
      copies.push_back({move, intersect(candidates, sealed)});
    }
  }
  return copies;
}

SessionPool open_old_shard(const Config& config, const Move& move) {
  return {config.shard(move.source), static_cast<std::size_t>(config.move.parallelism)};
}

// The tables that the migration wrote, altered or created, and those that had no fence.
std::set<std::uint32_t> find_changed_tables(Session& shard) {
  std::set<std::uint32_t> roots;
  for (const Row row : shard.run(fmt::format(
           "SELECT unnest(ARRAY[previous.root, present.root]) FROM pgreshard.migration_tables "
           "previous FULL JOIN ({}\n) present USING (relation) WHERE is_written "
           "OR ((previous.root, previous.fingerprint) = (present.root, present.fingerprint)) "
           "IS NOT TRUE",
           sql::table_fingerprints))) {
    roots.insert(static_cast<std::uint32_t>(row.integer(0)));
  }
  return roots;
}

// A seal check skips a table that is not a tenant table. Returns null if none of `oids` is one.
std::shared_ptr<const ShardingSchema> exclude_from_seal_check(ShardingSchema sharding_schema,
                                                              const std::set<std::uint32_t>& oids) {
  bool has_excluded = false;
  for (ClassifiedTable& table : sharding_schema.tables) {
    if (table.role == TableRole::tenant && oids.contains(table.oid)) {
      table.role = TableRole::local;
      has_excluded = true;
    }
  }
  return has_excluded ? std::make_shared<const ShardingSchema>(std::move(sharding_schema))
                      : nullptr;
}

// Expressions for the last two columns of pgreshard.migration_tables.
constexpr const char* kTableWriteCount =
    "pg_stat_get_tuples_inserted(relation) + pg_stat_get_tuples_updated(relation) + "
    "pg_stat_get_tuples_deleted(relation)";
constexpr const char* kTableTriggerXmins =
    "ARRAY(SELECT xmin::text FROM pg_trigger WHERE tgrelid = relation AND tgname ^@ 'pgreshard_' "
    "ORDER BY oid)";

// `tables` is a query of OIDs.
void request_stream_repairs(Session& destination, const std::string& tables,
                            const Parameters& parameters,
                            const std::vector<std::string>& excluded_moves = {}) {
  const Rows oids = destination.query(fmt::format("SELECT ARRAY({})", tables), parameters);
  destination.query(
      fmt::format("{} AND move::text <> ALL ($2::text[])", sql::request_table_repairs),
      {oids.front().text(0), format_array(excluded_moves)});
}

}  // namespace

void finish_pending_cutovers(const Config& config, Directory& directory) {
  for (const Move& move : load_live_moves(directory)) {
    if (std::ranges::none_of(move.tenants, [](const TenantState& tenant) {
          return tenant.stage == Stage::cutover || tenant.needs_seal();
        })) {
      continue;
    }
    run_with_leased_move(config, directory, move.id, Lease::AcquireMode::preempt,
                         [](LeasedMove& leased_move) {
                           recover_cutovers(leased_move);
                           seal_old_copies(leased_move);
                           return RunResult::finished;
                         });
  }
}

void check_seals_before_migration(const Config& config, Directory& directory) {
  for (const auto& [move, tenants] : find_sealed_copies(directory)) {
    SessionPool old_shard = open_old_shard(config, move);
    const Scope scope(read_sharding_schema(old_shard[0], config), tenants);
    CopyDiscrepancies causes;
    for (const Problem& problem : check_old_copy(config, directory, move, scope, old_shard, true)) {
      if (problem.get_check() == "seal") {
        causes[{problem.object}] = "before a migration, " + problem.cause;
      }
    }
    store_failed_seals(directory, move, causes);
  }
}

void prepare_shard_for_migration(const Config& config, const ShardConfig& shard) {
  SessionPool sessions(shard, static_cast<std::size_t>(config.move.parallelism));
  restore_indexes(sessions);
  sessions[0].run(fmt::format(
      "DELETE FROM pgreshard.migration_rows; DELETE FROM pgreshard.migration_tables; "
      "INSERT INTO pgreshard.migration_tables SELECT *, false, {}, {} FROM ({}\n) present",
      kTableWriteCount, kTableTriggerXmins, sql::table_fingerprints));
}

void request_copy_repairs(Session& shard, const std::vector<Move>& moves) {
  if (shard.run("SELECT FROM pgreshard.copy_streams LIMIT 1").empty()) {
    return;
  }
  // A backend reports its write counts when it exits.
  const std::string may_be_written =
      wait_for_command_sessions(shard)
          ? fmt::format(
                "NOT current_setting('track_counts')::boolean OR write_count IS DISTINCT FROM {}",
                kTableWriteCount)
          : "true";
  request_stream_repairs(shard,
                         fmt::format("SELECT root FROM pgreshard.migration_tables WHERE is_written "
                                     "OR (({}) AND trigger_xmins <> {})",
                                     may_be_written, kTableTriggerXmins),
                         {});
  // Only the counts show a write with session_replication_role = replica. They include the
  // application's writes, so each deploy would repair the old copies and erase their late writes.
  std::vector<std::string> reverse_moves;
  for (const Move& move : moves) {
    if (!move.get_reverse_replicated_tenants().empty()) {
      reverse_moves.push_back(std::to_string(move.id.value));
    }
  }
  request_stream_repairs(shard,
                         "SELECT root FROM pgreshard.migration_tables WHERE " + may_be_written, {},
                         reverse_moves);
}

void reseal_after_migration(const Config& config, Directory& directory) {
  for (const auto& [move, tenants] : find_sealed_copies(directory)) {
    SessionPool old_shard = open_old_shard(config, move);
    const auto sharding_schema = read_sharding_schema(old_shard[0], config);
    const auto unchanged_schema =
        exclude_from_seal_check(*sharding_schema, find_changed_tables(old_shard[0]));
    if (!unchanged_schema) {
      continue;
    }
    seal_if_proven(config, directory, move, Scope(sharding_schema, tenants), old_shard,
                   "a migration does not explain its state", [&](const Scope& scope) {
                     CopyDiscrepancies causes;
                     for (const Problem& problem : check_old_copy(
                              config, directory, move, Scope(unchanged_schema, scope.tenants()),
                              old_shard, true)) {
                       causes[{problem.object}] = problem.cause;
                     }
                     return causes;
                   });
  }
}

std::string read_mirror_write_counts(Session& mirror) {
  return mirror
      .run(
          "SELECT coalesce(jsonb_object_agg(relid, n_tup_ins + n_tup_upd + n_tup_del), '{}') "
          "FROM pg_stat_user_tables")
      .front()
      .text(0);
}

void request_mirror_repairs(Session& mirror, const std::string& previous_write_counts) {
  // A backend reports its counts when it exits, or within ten seconds once it is idle.
  constexpr Duration kBackendExitTimeout{2000};
  const std::string unreported_backends =
      "SELECT FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid() "
      "AND usesysid IS NOT NULL AND application_name !~ '^pgreshard' AND EXISTS ("
      "SELECT FROM pg_stat_user_tables WHERE has_table_privilege(usesysid, relid, 'INSERT, UPDATE, "
      "DELETE'))";
  for (const Deadline deadline = Clock::now() + kBackendExitTimeout;
       Clock::now() < deadline && !mirror.run(unreported_backends).empty();) {
    sleep_interruptibly(kBackendExitTimeout / 100);
  }
  request_stream_repairs(
      mirror,
      fmt::format("SELECT coalesce(pg_partition_root(relid)::oid, relid) FROM pg_stat_user_tables "
                  "WHERE schemaname <> 'pgreshard' AND (EXISTS ({}) "
                  "OR NOT current_setting('track_counts')::boolean OR n_tup_ins + n_tup_upd + "
                  "n_tup_del IS DISTINCT FROM ($1::jsonb -> relid::text)::bigint)",
                  unreported_backends),
      {previous_write_counts});
}

}  // namespace pgreshard
