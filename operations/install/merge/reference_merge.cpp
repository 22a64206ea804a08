#include "operations/install/merge/reference_merge.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/directory/moves/moves.hpp"
#include "core/ownership/fence_state.hpp"
#include "core/util/sql_text.hpp"
#include "operations/install/merge/conflict_resolution.hpp"
#include "operations/install/merge/conflict_search.hpp"

namespace pgreshard {
namespace {

constexpr int kMaxConflictsListed = 20;

std::set<std::uint32_t> find_tables_with_tenant_fence(Session& shard) {
  std::set<std::uint32_t> oids;
  for (const FencedRelation& relation : read_fenced_relations(shard, FenceKind::ownership)) {
    if (!relation.row_signature.empty() && relation.row_signature != kReferenceSignature) {
      oids.insert(relation.root);
    }
  }
  return oids;
}

void forget_unmerged_table(Session& shard, const std::string& name) {
  shard.query(
      "WITH conflicts AS (DELETE FROM pgreshard.reference_conflicts "
      "WHERE table_name = $1 AND NOT is_resolved) "
      "DELETE FROM pgreshard.unmerged_tables WHERE table_name = $1",
      {name});
}

// Parents first. A table whose rule has changed back has no fence any more, and needs no merge.
std::vector<const ClassifiedTable*> load_unmerged_tables(const ReferenceMerge& merge) {
  std::vector<std::string> names = list_unmerged_tables(merge.shard);
  std::vector<const ClassifiedTable*> tables;
  for (const ClassifiedTable& table : merge.sharding_schema.tables) {
    if (std::erase(names, table.name.quoted()) == 0) {
      continue;
    }
    if (merge.sharding_schema.has_reference_rows(table) && !table.stored_columns().empty()) {
      tables.push_back(&table);
    } else {
      forget_unmerged_table(merge.shard, table.name.quoted());
    }
  }
  if (!names.empty()) {
    throw PreconditionError(
        Problem{"install.unmerged-table-missing",
                fmt::format("{} on {}", join_with_commas(names), merge.shard.name()),
                "was renamed or dropped before its rows were merged into home's",
                "in pgreshard.unmerged_tables and pgreshard.reference_conflicts there, update "
                "table_name if it was renamed, or delete its rows if it was dropped"});
  }
  return tables;
}

Problem describe_conflict(const ReferenceMerge& merge, const ClassifiedTable& table,
                          const Row& row) {
  const std::string& home = merge.home.name();
  const std::string& shard = merge.shard.name();
  const auto decide = [&](const char* home_effect) {
    return fmt::format(
        "on {0}: UPDATE pgreshard.reference_conflicts SET keep = 'shard' WHERE id = {1}; or "
        "keep = 'home' to {2}; then run `pgreshard install`",
        shard, row.view(0), home_effect);
  };
  const std::string object =
      fmt::format("row {} of {} on {}", row.view(1), table.name.display(), shard);
  if (!row.is_null(3)) {
    return {"install.reference-conflict", object,
            fmt::format("cannot be written to {}: {}", home, row.view(3)),
            fmt::format("correct the rows on {}, or edit shard_row in entry {} of "
                        "pgreshard.reference_conflicts on {}, or set its keep to 'home' to discard "
                        "the row; then run `pgreshard install`",
                        home, row.view(0), shard)};
  }
  if (row.is_null(2)) {
    return {"install.reference-conflict", object,
            fmt::format("is not on {}, and may have been deleted there", home),
            decide("delete it")};
  }
  return {"install.reference-conflict", object,
          fmt::format("differs from the row on {} in ({})", home, row.view(2)),
          decide("overwrite it")};
}

Problems list_conflicts(const ReferenceMerge& merge, const ClassifiedTable& table) {
  const Rows rows = merge.shard.query(
      fmt::format(
          "SELECT id, CASE WHEN cardinality($2::text[]) = 0 THEN id::text ELSE "
          "(SELECT format('(%s)=(%s)', string_agg(name, ', '), string_agg(shard_row ->> name, ', "
          "')) "
          "FROM unnest($2::text[]) name) END, "
          "(SELECT coalesce(string_agg(key, ', '), '') FROM jsonb_each(home_row) "
          "WHERE value <> shard_row -> key HAVING home_row IS NOT NULL), error, count(*) OVER () "
          "FROM pgreshard.reference_conflicts WHERE table_name = $1 AND NOT is_resolved "
          "ORDER BY id LIMIT {}",
          kMaxConflictsListed),
      {table.name.quoted(), format_array(table.key)});
  Problems problems;
  for (const Row row : rows) {
    problems.push_back(describe_conflict(merge, table, row));
  }
  if (!rows.empty() && rows.front().integer(4) > rows.size()) {
    problems.push_back(
        {"install.reference-conflict",
         fmt::format("{} on {}", table.name.display(), merge.shard.name()),
         fmt::format("has {} more conflicting rows", rows.front().integer(4) - rows.size()),
         "see pgreshard.reference_conflicts there; one UPDATE can set `keep` for many"});
  }
  return problems;
}

}  // namespace

void require_no_moves_of_reference_tables(Directory& directory, Session& shard,
                                          const ShardingSchema& sharding_schema) {
  const std::set<std::uint32_t> had_tenants = find_tables_with_tenant_fence(shard);
  for (const ClassifiedTable* table : sharding_schema.with_role(TableRole::reference)) {
    if (had_tenants.contains(table->oid) && !load_live_moves(directory).empty()) {
      throw PreconditionError(Problem{
          "install.live-moves", table->name.display(),
          "cannot become a reference table while a move copies its rows or holds an old copy",
          "restore its former rule, end the moves with `pgreshard cleanup` or `pgreshard "
          "abort`, and then change the rule again"});
    }
  }
}

void record_unmerged_tables(Session& shard, const ShardingSchema& sharding_schema, Steps& steps) {
  const std::vector<const ClassifiedTable*> tables =
      find_writable_reference_tables(shard, sharding_schema);
  if (tables.empty() || shard.run("SELECT FROM pgreshard.guards LIMIT 1").empty()) {
    return;
  }
  steps.take({shard.name(), "record the tables whose rows become reference rows"}, [&] {
    const std::set<std::uint32_t> had_tenants = find_tables_with_tenant_fence(shard);
    for (const ClassifiedTable* table : tables) {
      shard.query(
          "INSERT INTO pgreshard.unmerged_tables VALUES ($1, $2) ON CONFLICT (table_name) "
          "DO UPDATE SET compared_columns = NULL",
          {table->name.quoted(), had_tenants.contains(table->oid) ? "true" : "false"});
    }
  });
}

Problems merge_reference_rows(const ReferenceMerge& merge) {
  const std::vector<const ClassifiedTable*> tables = load_unmerged_tables(merge);
  for (const ClassifiedTable* table : tables) {
    record_conflicts(merge, *table);
  }
  resolve_conflicts(merge, tables);
  Problems problems;
  for (const ClassifiedTable* table : tables) {
    problems.append_range(list_conflicts(merge, *table));
  }
  if (problems.empty()) {
    merge.shard.run("DELETE FROM pgreshard.unmerged_tables");
  }
  return problems;
}

}  // namespace pgreshard
