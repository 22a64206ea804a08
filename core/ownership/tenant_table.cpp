#include "core/ownership/tenant_table.hpp"

namespace pgreshard {

const ClassifiedTable* find_reference_tenant_table(const ShardingSchema& sharding_schema) {
  for (const ClassifiedTable* table : sharding_schema.with_role(TableRole::reference)) {
    if (!table->tenant_column.empty()) {
      return table;
    }
  }
  return nullptr;
}

std::vector<const ClassifiedTable*> find_tenant_listing_tables(
    const TenancyConfig& tenancy, const ShardingSchema& sharding_schema) {
  const auto is_named = [&](const QualifiedName& name) {
    const QualifiedName& named = tenancy.table->name;
    return named.name == name.name && (named.schema.empty() || named.schema == name.schema);
  };
  std::vector<const ClassifiedTable*> tables = sharding_schema.with_role(TableRole::tenant);
  const bool has_own_list =
      tenancy.table && find_reference_tenant_table(sharding_schema) == nullptr;
  std::erase_if(tables, [&](const ClassifiedTable* table) {
    return table->tenant_column.empty() || (has_own_list && !is_named(table->name));
  });
  return tables;
}

}  // namespace pgreshard
