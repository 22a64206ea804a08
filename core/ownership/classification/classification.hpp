#pragma once

#include <memory>
#include <set>

#include "core/config/config.hpp"
#include "core/postgres/catalog.hpp"
#include "core/util/errors.hpp"

namespace pgreshard {

struct Classification {
  // Without the tables that have a problem, and those that they own.
  std::shared_ptr<const ShardingSchema> sharding_schema;
  Problems problems;
  std::set<QualifiedName> tables_without_rule;
};

// Gives each table of the catalog its role and its way to the tenant.
Classification classify(const Catalog& catalog, const TenancyConfig& tenancy);

// The table that a configured name means. One without a schema is in `public`, or else in the only
// schema that has it. Null if there is no such table, or several.
const Table* resolve_table(const std::vector<Table>& tables, const QualifiedName& name);

// "bigint", "uuid" or "text". Empty if the column cannot hold tenants.
std::string get_tenant_type(const Column& column);

}  // namespace pgreshard
