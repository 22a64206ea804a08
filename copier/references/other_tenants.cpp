#include "copier/references/other_tenants.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/ownership/references.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

bool can_have_two_owners(const ShardingSchema& sharding_schema, const ClassifiedTable& table) {
  return table.paths.size() > 1 || std::ranges::any_of(table.paths, [&](const OwnerPath& path) {
           return !path.enforced || path.has_period ||
                  can_have_two_owners(sharding_schema, sharding_schema.tables[path.parent]);
         });
}

std::string has_owner_outside(const Scope& scope, const ClassifiedTable& table,
                              const std::string& alias) {
  if (table.paths.empty()) {
    return fmt::format("{} IS NOT NULL AND NOT {}",
                       format_column_list({table.tenant_column}, alias), scope.holds(table, alias));
  }
  std::vector<std::string> branches;
  for (const OwnerPath& path : table.paths) {
    const ClassifiedTable& parent = scope.sharding_schema().tables[path.parent];
    const std::string above = fmt::format("neighbour_{}", path.parent);
    const ForeignKey join = get_join(scope.sharding_schema(), path);
    // The line break ends a trailing SQL comment.
    branches.push_back(fmt::format("({}\n) IS TRUE AND EXISTS (SELECT FROM {} {} WHERE {} AND {})",
                                   path.condition.empty() ? "true" : path.condition,
                                   parent.relation(), above,
                                   build_foreign_key_join(join, parent, alias, above),
                                   has_owner_outside(scope, parent, above)));
  }
  return any_of(branches);
}

}  // namespace

std::string build_not_other_tenant_condition(const Scope& scope, const ClassifiedTable& table) {
  return can_have_two_owners(scope.sharding_schema(), table)
             ? "NOT " + has_owner_outside(scope, table, "t")
             : "true";
}

}  // namespace pgreshard
