#include <fmt/format.h>

#include <map>

#include "core/model/key_set.hpp"
#include "core/ownership/references.hpp"
#include "core/postgres/connection/transaction.hpp"
#include "core/postgres/cursor.hpp"
#include "core/util/sql_text.hpp"
#include "verifier/audit.hpp"

// A shard holds rows only of tenants that it owns, or of which a move keeps a copy there.
namespace pgreshard {
namespace {

// The guards are read in the rows' own snapshot, so a move cannot come between the two.
std::string build_stray_rows_query(const AuditedShard& shard, const ClassifiedTable& table,
                                   const TableChunk& chunk) {
  return fmt::format(
      "SELECT held.tenant, held.rows FROM (SELECT {0}::text AS tenant, count(*) AS rows "
      "FROM {1} t WHERE {0} IS NOT NULL AND {2} GROUP BY 1) held "
      "LEFT JOIN pgreshard.guards g ON g.tenant = held.tenant COLLATE \"default\" "
      "WHERE NOT coalesce(g.has_copy, {3}) AND held.tenant <> ALL ({4})",
      build_part_expression(*shard.sharding_schema, table, "t"), table.relation(), chunk.condition,
      shard.is_home, quote_literal(format_array(to_strings(table.replicated_for))));
}

// The number of stray rows of each tenant, by table.
using Strays = std::map<TenantId, std::map<std::string, std::int64_t>>;

// `keys` are values of the path's columns, and then how many rows with no parent have them.
void find_parents(const AuditedFleet& fleet, const AuditedShard& shard,
                  const ClassifiedTable& child, const OwnerPath& path,
                  const ClassifiedTable& parent, const Keys& keys, Strays& strays) {
  std::vector<std::string> values;
  for (std::size_t i = 0; i < path.columns.size(); ++i) {
    values.push_back(build_value_expression(i, child.column(path.columns[i])));
  }
  const ForeignKey join{.target_columns = path.parent_columns,
                        .has_period = path.has_period,
                        .column_types = path.column_types};
  for (const Row row : shard.session->run(
           fmt::format("SELECT {0}::text, sum({1}) FROM {2}, {3} t WHERE {4} AND {5} AND {6} "
                       "AND {0} IS NOT NULL GROUP BY 1",
                       build_owner_expression(*shard.sharding_schema, parent, "t"),
                       build_value_expression(values.size(), {.type = "bigint"}),
                       build_values_relation(keys, values.size() + 1), parent.relation(),
                       match_target(join, parent, "t", values), fleet.selects(shard, parent),
                       build_live_row_condition(*shard.sharding_schema, parent)))) {
    strays[{row.text(0)}][child.name.display()] += row.integer(1);
  }
}

// With no foreign key, the fence cannot tell a parent that is gone from one on another shard.
void find_separated_children(const AuditedFleet& fleet, const AuditedShard& shard,
                             const ClassifiedTable& child, const OwnerPath& path, Strays& strays) {
  const std::string orphans = fmt::format(
      "SELECT {0}, count(*) FROM {1} t WHERE NOT {2} AND ({3}\n) AND num_nulls({0}) = 0 "
      "AND {4} IS NULL GROUP BY {0}",
      format_column_list(path.columns, "t"), child.relation(), kIsReceivingRows,
      path.condition.empty() ? "true" : path.condition,
      build_owner_expression(*shard.sharding_schema, child, "t"));
  const Transaction reading(*shard.session, "BEGIN READ ONLY");
  for_each_batch(*shard.session, orphans, [&](const Keys& keys) {
    for (const AuditedShard& other : fleet.shards) {
      const ClassifiedTable* parent =
          other.sharding_schema->find(shard.sharding_schema->tables.at(path.parent).name);
      if (&other != &shard && parent != nullptr) {
        find_parents(fleet, other, child, path, *parent, keys, strays);
      }
    }
  });
}

Strays find_strays(const AuditedFleet& fleet, const AuditedShard& shard) {
  Strays strays;
  std::vector<TableQuery> queries;
  for (const ClassifiedTable* table : shard.sharding_schema->with_role(TableRole::tenant)) {
    if (table->paths.empty()) {
      for (const TableChunk& chunk : fleet.chunks(shard, *table)) {
        queries.push_back({table, build_stray_rows_query(shard, *table, chunk), chunk.bytes});
      }
    }
    // Under a foreign key, a row can only stray along with its parent.
    for (const OwnerPath& path : table->paths) {
      if (!path.enforced && fleet.shards.size() > 1) {
        find_separated_children(fleet, shard, *table, path, strays);
      }
    }
  }
  for (const Rows& rows : run_table_queries(fleet, shard, queries)) {
    for (const Row& row : rows) {
      const Table& table = *queries.at(static_cast<std::size_t>(row.integer(2))).table;
      strays[{row.text(0)}][table.name.display()] += row.integer(1);
    }
  }
  return strays;
}

}  // namespace

Problems audit_stray_rows(const AuditedFleet& fleet) {
  Problems problems;
  for (const AuditedShard& shard : fleet.shards) {
    for (const auto& [tenant, tables] : find_strays(fleet, shard)) {
      std::vector<std::string> counts;
      for (const auto& [table, rows] : tables) {
        counts.push_back(fmt::format("{} in {}", rows, table));
      }
      problems.push_back(
          {"stray-rows", fmt::format("{} on {}", describe(Tenants{tenant}), shard.name()),
           fmt::format("has rows on a shard that does not own it: {}", join_with_commas(counts)),
           "find the writer that has triggers off or a stale route; give the owner the rows that "
           "it needs, and delete these"});
    }
  }
  return problems;
}

}  // namespace pgreshard
