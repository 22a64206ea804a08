#include "core/ownership/shared/shared_row_set.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "core/util/sql_text.hpp"

namespace pgreshard {

std::optional<TenantId> SharedRowSet::get_base() const {
  return scope.tenants().empty() ? std::nullopt : std::optional(scope.tenants().front());
}

bool SharedRowSet::contains(const ClassifiedTable& table) const {
  return std::ranges::contains(tables, &table);
}

std::string SharedRowSet::build_key_condition(const ClassifiedTable& table,
                                              const Keys& keys) const {
  return all_of({build_identity_condition(table, keys, "t"), scope.holds(table, "t")});
}

std::string describe(const SharedRowSet& rows) {
  return rows.get_base() ? "parent rows of " + describe(rows.scope.tenants()) : "reference rows";
}

SharedRowSet make_reference_row_set(const std::shared_ptr<const ShardingSchema>& sharding_schema) {
  SharedRowSet rows{std::string(kReferenceRowSetName), Scope::reference_rows(sharding_schema)};
  for (const ClassifiedTable& table : rows.get_schema().tables) {
    if (rows.get_schema().has_reference_rows(table)) {
      rows.tables.push_back(&table);
    }
  }
  return rows;
}

SharedRowSet make_parent_row_set(const std::shared_ptr<const ShardingSchema>& sharding_schema,
                                 const TenantId& base) {
  SharedRowSet rows{"tenant " + base.text, Scope(sharding_schema, {base})};
  for (const ClassifiedTable& table : rows.get_schema().tables) {
    if (rows.scope.has_replicated_parents(table)) {
      rows.tables.push_back(&table);
    }
  }
  return rows;
}

std::vector<SharedRowSet> list_shared_row_sets(
    const std::shared_ptr<const ShardingSchema>& sharding_schema) {
  std::vector<SharedRowSet> sets{make_reference_row_set(sharding_schema)};
  for (const Split& split : sharding_schema->splits) {
    sets.push_back(make_parent_row_set(sharding_schema, split.tenant));
  }
  std::erase_if(sets, [](const SharedRowSet& rows) { return rows.tables.empty(); });
  return sets;
}

std::vector<IncomingKey> list_incoming_keys(const ShardingSchema& sharding_schema,
                                            const ClassifiedTable& table) {
  std::vector<IncomingKey> keys;
  for (const ClassifiedTable& child : sharding_schema.tables | std::views::reverse) {
    for (const ForeignKey& key : child.foreign_keys) {
      if (key.enforced && key.target == table.name) {
        keys.push_back({&child, &key});
      }
    }
  }
  return keys;
}

std::vector<std::string> get_referenced_columns(const ShardingSchema& sharding_schema,
                                                const ClassifiedTable& table) {
  std::vector<std::string> columns = get_identity_columns(table);
  for (const IncomingKey& incoming : list_incoming_keys(sharding_schema, table)) {
    for (const std::string& column : incoming.key->target_columns) {
      if (!std::ranges::contains(columns, column)) {
        columns.push_back(column);
      }
    }
  }
  return columns;
}

std::string build_local_row_condition(const SharedRowSet& rows, const ClassifiedTable& table,
                                      std::string_view alias, std::string_view guard_states) {
  if (table.role != TableRole::tenant) {
    return table.role == TableRole::reference ? "false" : "true";
  }
  // guard_of(NULL) describes a tenant with no guard, so the part is tested first.
  return fmt::format(
      "(SELECT CASE WHEN pgreshard_part IS NOT NULL "
      "THEN (pgreshard.guard_of(pgreshard_part)).state IN ({}) ELSE NOT {} END "
      "FROM (SELECT {} OFFSET 0) pgreshard_row(pgreshard_part))",
      guard_states, Scope::reference_rows(rows.scope.share_sharding_schema()).holds(table, alias),
      build_part_expression(rows.get_schema(), table, alias));
}

}  // namespace pgreshard
