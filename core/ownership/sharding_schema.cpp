#include "core/ownership/sharding_schema.hpp"

#include <algorithm>

namespace pgreshard {

const ClassifiedTable* ShardingSchema::find(const QualifiedName& name) const {
  const auto found = std::ranges::find_if(
      tables, [&](const ClassifiedTable& table) { return table.name == name; });
  return found == tables.end() ? nullptr : &*found;
}

std::size_t ShardingSchema::index_of(const ClassifiedTable& table) const {
  return static_cast<std::size_t>(&table - tables.data());
}

std::vector<const ClassifiedTable*> ShardingSchema::with_role(TableRole role) const {
  std::vector<const ClassifiedTable*> result;
  for (const ClassifiedTable& table : tables) {
    if (table.role == role) {
      result.push_back(&table);
    }
  }
  return result;
}

bool ShardingSchema::can_be_ownerless(const ClassifiedTable& table) const {
  const auto not_null = [&](const std::string& column) { return table.column(column).not_null; };
  if (table.paths.empty()) {
    return !not_null(table.tenant_column);
  }
  return std::ranges::none_of(table.paths, [&](const OwnerPath& path) {
    return path.enforced && path.condition.empty() && std::ranges::all_of(path.columns, not_null) &&
           !can_be_ownerless(tables.at(path.parent));
  });
}

bool ShardingSchema::has_reference_rows(const ClassifiedTable& table) const {
  return table.role == TableRole::reference || table.nulls == NullTenantRule::reference ||
         std::ranges::any_of(table.paths, [&](const OwnerPath& path) {
           const ClassifiedTable& parent = tables.at(path.parent);
           return parent.role == TableRole::tenant && has_reference_rows(parent);
         });
}

bool ShardingSchema::has_one_owner(const ClassifiedTable& table) const {
  if (table.paths.size() != 1) {
    return table.paths.empty();
  }
  const OwnerPath& path = table.paths.front();
  const ClassifiedTable& parent = tables.at(path.parent);
  return !path.has_period && (path.enforced || path.parent_columns == parent.key) &&
         has_one_owner(parent);
}

}  // namespace pgreshard
