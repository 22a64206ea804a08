#include "core/ownership/references.hpp"

#include <fmt/format.h>

#include "core/ownership/join_casts.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

std::vector<std::string> qualify_columns(const std::vector<std::string>& columns,
                                         std::string_view alias) {
  std::vector<std::string> qualified;
  qualified.reserve(columns.size());
  for (const std::string& column : columns) {
    qualified.push_back(format_column_list({column}, alias));
  }
  return qualified;
}

// `value_types` is empty if `values` need no cast.
std::string match_columns(const Table& table, const std::vector<std::string>& columns,
                          bool has_period, std::string_view alias,
                          const std::vector<std::string>& values,
                          const std::vector<std::string>& value_types = {}) {
  std::vector<std::string> pairs = qualify_columns(columns, alias);
  for (std::size_t i = 0; i < columns.size(); ++i) {
    pairs[i] =
        has_period && i + 1 == columns.size()
            ? fmt::format("{} && {}", pairs[i], values.at(i))
            : build_join_condition(table.column(columns[i]), pairs[i],
                                   value_types.empty() ? "" : value_types.at(i), values.at(i));
  }
  return all_of(pairs);
}

}  // namespace

ForeignKey get_join(const ShardingSchema& sharding_schema, const OwnerPath& path) {
  return {.columns = path.columns,
          .target = sharding_schema.tables.at(path.parent).name,
          .target_columns = path.parent_columns,
          .validated = path.enforced,
          .enforced = path.enforced,
          .has_period = path.has_period,
          .column_types = path.column_types};
}

std::string match_target(const ForeignKey& key, const Table& target, std::string_view alias,
                         const std::vector<std::string>& values) {
  return match_columns(target, key.target_columns, key.has_period, alias, values, key.column_types);
}

std::string has_target(const ForeignKey& key, const Table& target,
                       const std::vector<std::string>& values) {
  const std::string from = fmt::format("FROM {} target WHERE {}", target.relation(),
                                       match_target(key, target, "target", values));
  return key.has_period ? fmt::format("COALESCE((SELECT range_agg({}) {}) @> {}, false)",
                                      format_column_list({key.target_columns.back()}, "target"),
                                      from, values.back())
                        : fmt::format("EXISTS (SELECT {})", from);
}

std::string is_dangling(const ForeignKey& key, const Table& target, std::string_view alias) {
  return fmt::format("num_nulls({}) = 0 AND NOT {}", format_column_list(key.columns, alias),
                     has_target(key, target, qualify_columns(key.columns, alias)));
}

std::string joins_values(const Table& table, const std::vector<std::string>& columns,
                         bool has_period, const Keys& values, std::string_view alias) {
  std::vector<std::string> typed;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    typed.push_back(build_value_expression(i, table.column(columns[i])));
  }
  return fmt::format("EXISTS (SELECT FROM {} WHERE {})",
                     build_values_relation(values, columns.size()),
                     match_columns(table, columns, has_period, alias, typed));
}

std::string build_children_condition(const ShardingSchema& sharding_schema, const Table& child,
                                     const OwnerPath& path, const Keys& parent_values,
                                     std::string_view alias) {
  std::vector<std::string> values;
  std::vector<std::string> types;
  for (const std::string& name : path.parent_columns) {
    const Column& column = sharding_schema.tables.at(path.parent).column(name);
    values.push_back(build_value_expression(values.size(), column));
    types.push_back(column.base_type);
  }
  // The line break ends a trailing SQL comment.
  return fmt::format("({}\n) AND EXISTS (SELECT FROM {} WHERE {})",
                     path.condition.empty() ? "true" : path.condition,
                     build_values_relation(parent_values, values.size()),
                     match_columns(child, path.columns, path.has_period, alias, values, types));
}

std::string build_foreign_key_join(const ForeignKey& key, const Table& target,
                                   std::string_view from_alias, std::string_view to_alias) {
  return match_target(key, target, to_alias, qualify_columns(key.columns, from_alias));
}

bool stays_within_tenant(const ShardingSchema& sharding_schema, const ClassifiedTable& table,
                         const ForeignKey& key, const ClassifiedTable& target) {
  if (table.paths.empty()) {
    for (std::size_t i = 0; i < key.columns.size(); ++i) {
      if (key.columns[i] == table.tenant_column && key.target_columns[i] == target.tenant_column) {
        return true;
      }
    }
    return false;
  }
  const OwnerPath& path = table.paths.front();
  // The several parents of a PERIOD can belong to different tenants.
  return !key.has_period && table.paths.size() == 1 &&
         path.parent == sharding_schema.index_of(target) && path.columns == key.columns &&
         path.parent_columns == key.target_columns;
}

std::string build_unreferenced_condition(const ShardingSchema& sharding_schema,
                                         const ClassifiedTable& table) {
  std::vector<std::string> tests;
  for (const ClassifiedTable& other : sharding_schema.tables) {
    for (const ForeignKey& key : other.foreign_keys) {
      if (key.enforced && key.target == table.name && other.role != TableRole::reference) {
        tests.push_back(fmt::format("NOT EXISTS (SELECT FROM {} pointing WHERE {})",
                                    other.relation(),
                                    build_foreign_key_join(key, table, "pointing", "t")));
      }
    }
  }
  return all_of(tests);
}

}  // namespace pgreshard
