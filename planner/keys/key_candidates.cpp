#include "planner/keys/key_candidates.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/ownership/classification/owner_paths.hpp"
#include "core/util/errors.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

// For each table that holds the key's values itself, the column that does.
std::map<QualifiedName, std::string> find_key_columns(const std::vector<Table>& tables,
                                                      const std::string& column) {
  std::map<QualifiedName, std::string> holders;
  for (const Table& table : tables) {
    if (table.find_column(column) == nullptr) {
      continue;
    }
    holders[table.name] = column;
    for (const ForeignKey& key : table.foreign_keys) {
      if (const auto found = std::ranges::find(key.columns, column); found != key.columns.end()) {
        const auto position = static_cast<std::size_t>(found - key.columns.begin());
        holders.try_emplace(key.target, key.target_columns[position]);
      }
    }
  }
  return holders;
}

}  // namespace

std::vector<std::string> find_candidate_keys(const std::vector<Table>& tables, std::size_t most) {
  std::map<std::string, int> uses;
  for (const Table& table : tables) {
    for (const Column& column : table.columns) {
      if (column.name.ends_with("_id") || column.name.ends_with("Id") ||
          (column.name != "id" && is_in_foreign_key(table, column.name))) {
        ++uses[column.name];
      }
    }
  }
  std::vector<std::string> names;
  for (const auto& [name, count] : uses) {
    names.push_back(name);
  }
  std::ranges::stable_sort(names, {}, [&](const std::string& name) { return -uses.at(name); });
  names.resize(std::min(names.size(), most));
  return names;
}

ShardingSchema build_schema_for_key(const std::vector<Table>& tables, const std::string& column) {
  const std::map<QualifiedName, std::string> holders = find_key_columns(tables, column);
  if (holders.empty()) {
    throw UsageError(fmt::format("no table has a column {}; name none to see the likely keys",
                                 format_display_name(column)));
  }
  ShardingSchema sharding_schema{.tenant_type = "text"};
  std::vector<const Table*> rest;
  for (const Table& table : tables) {
    if (holders.contains(table.name)) {
      sharding_schema.tables.push_back({table, TableRole::tenant, holders.at(table.name)});
    } else {
      rest.push_back(&table);
    }
  }
  // Breadth first, so that each table gets its shortest path.
  for (std::size_t parent = 0; parent < sharding_schema.tables.size(); ++parent) {
    std::erase_if(rest, [&](const Table* child) {
      const auto key = std::ranges::find_if(child->foreign_keys, [&](const ForeignKey& each) {
        return each.target == sharding_schema.tables[parent].name &&
               are_all_not_null(*child, each.columns);
      });
      if (key == child->foreign_keys.end()) {
        return false;
      }
      const OwnerPath path{parent, key->columns,   key->target_columns,
                           "",     key->validated, key->has_period};
      sharding_schema.tables.push_back({*child, TableRole::tenant, "", {}, {path}});
      return true;
    });
  }
  for (const Table* table : rest) {
    sharding_schema.tables.push_back({*table});
  }
  return sharding_schema;
}

}  // namespace pgreshard
