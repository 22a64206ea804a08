#include "operations/migrate/unfenced_tables.hpp"

#include <fmt/format.h>

#include <ranges>

#include "core/directory/routes/routes.hpp"
#include "core/directory/rules/published_rules.hpp"
#include "core/ownership/classification/covered_tables.hpp"
#include "core/ownership/classification/ignored_tables.hpp"
#include "core/ownership/classification/split_schema.hpp"
#include "core/ownership/schema_reader.hpp"
#include "cutover/fence/fences.hpp"
#include "mover/stages/abort.hpp"
#include "mover/verification/sealing.hpp"
#include "operations/install/steps.hpp"

namespace pgreshard {
namespace {

// The OIDs of the root tables for which no row of pgreshard.migration_tables meets `condition`.
std::set<std::uint32_t> find_unrecorded_tables(Session& shard, const std::string& condition) {
  std::set<std::uint32_t> oids;
  for (const Row row : shard.run(
           fmt::format("SELECT oid FROM pg_class WHERE oid >= 16384 AND relkind IN ('r', 'p') "
                       "AND NOT relispartition AND relpersistence <> 't' "
                       "AND relnamespace <> 'pgreshard'::regnamespace "
                       "EXCEPT SELECT relation FROM pgreshard.migration_tables WHERE {}",
                       condition))) {
    oids.insert(static_cast<std::uint32_t>(row.integer(0)));
  }
  return oids;
}

// The rules that the migration will publish, but for the inferred ones.
TenancyConfig read_draft_rules(const Config& config) {
  Directory directory(config);
  const RuleDocument published = find_published_rules(directory).value_or(RuleDocument{});
  RuleDocument draft = draft_rule_document(config, published);
  draft.shards = published.shards;
  return apply_rule_document(config, draft).tenancy;
}

// No client can have written a row in the transaction that created its table. That transaction
// also wrote the table's system columns to pg_attribute, and nothing updates those.
std::string build_late_row_condition(const ClassifiedTable& table) {
  return fmt::format(
      "NOT t.xmin = (SELECT a.xmin FROM pg_attribute a WHERE attrelid = {} AND attnum = -1)",
      table.oid);
}

CopyDiscrepancies find_unfenced_writes(const Config& config, Directory& directory,
                                       const Move& move) {
  const auto parallelism = static_cast<std::size_t>(config.move.parallelism);
  SessionPool old_shard(config.shard(move.source), parallelism);
  const std::set<std::uint32_t> unfenced =
      find_unrecorded_tables(old_shard[0], "fingerprint IS NOT NULL");
  const Scope scope =
      Scope(read_sharding_schema(old_shard[0], config), move.get_tenants_in(Stage::hold))
          .without_replicated_parents();
  std::vector<const ClassifiedTable*> tables = scope.sharding_schema().with_role(TableRole::tenant);
  std::erase_if(tables, [&](const ClassifiedTable* table) {
    return !unfenced.contains(table->oid) ||
           old_shard[0]
               .run(fmt::format("SELECT FROM {} t WHERE ({}) AND {} LIMIT 1", table->relation(),
                                scope.selects(*table, "t"), build_late_row_condition(*table)))
               .empty();
  });
  CopyDiscrepancies causes;
  if (tables.empty()) {
    return causes;
  }
  for (const auto& [owner, tenants] : group_by_owner(directory, scope.tenants())) {
    SessionPool owner_sessions(config.shard(owner), parallelism);
    causes.merge(
        find_rows_missing_on_owner(config, scope.with_tenants(tenants).without_replicated_parents(),
                                   tables, owner_sessions, old_shard, build_late_row_condition));
  }
  for (auto& [tenant, cause] : causes) {
    cause.insert(0, "a table that had no fence has rows that its owner lacks: ");
  }
  return causes;
}

}  // namespace

Actions fence_created_tables(const Config& config, const ShardConfig& shard) {
  Session session(shard, {"pgreshard migrate"});
  const std::set<std::uint32_t> created = find_unrecorded_tables(session, "true");
  if (created.empty()) {
    return {};
  }
  Catalog catalog = read_managed_catalog(session, config.tenancy);
  const TenancyConfig draft_rules = read_draft_rules(config);
  const auto draft_schema = classify(catalog, draft_rules).sharding_schema;
  const Classification published =
      apply_splits(classify_covered_tables(session, catalog, config.tenancy), read_splits(session));
  if (!published.problems.empty()) {
    return {};
  }
  std::set<std::uint32_t> selected;
  for (const ClassifiedTable* table : published.sharding_schema->with_role(TableRole::tenant)) {
    const ClassifiedTable* draft = draft_schema->find(table->name);
    if (created.contains(table->oid) && table->paths.empty() && draft != nullptr &&
        draft->role == TableRole::tenant && draft->tenant_column == table->tenant_column &&
        draft->nulls != NullTenantRule::reference && !draft_rules.is_ignored(table->name)) {
      selected.insert(table->oid);
    }
  }
  Steps steps(false);
  steps.apply(session, plan_fence_additions(session, *published.sharding_schema,
                                            shard.name == config.default_home().name, selected));
  return steps.actions();
}

void protect_unfenced_writes(const Config& config, Directory& directory) {
  const std::vector<Move> moves = load_live_moves(directory);
  for (const Move& move : moves) {
    if (move.get_tenants_in(Stage::hold).empty()) {
      continue;
    }
    const CopyDiscrepancies causes = find_unfenced_writes(config, directory, move);
    store_failed_seals(directory, move, causes);
    const Tenants failed(std::from_range, causes | std::views::keys);
    for (const Move& other : moves) {
      const Tenants replicated = intersect(failed, other.get_reverse_replicated_tenants());
      if (other.reverses == move.id && !replicated.empty()) {
        request_abort(directory, other.id, replicated);
      }
    }
  }
}

void finish_reverse_replication_aborts(const Config& config, Directory& directory) {
  for (const Move& move : load_live_moves(directory)) {
    const Tenants aborting = move.select_tenants([](const TenantState& tenant) {
      return tenant.is_reverse_replication && tenant.is_aborting();
    });
    if (!aborting.empty()) {
      abort_tenants(config, directory, move.id, aborting);
    }
  }
}

}  // namespace pgreshard
