#pragma once

#include <map>
#include <optional>

#include "core/model/ids.hpp"
#include "operations/query/parser/read_query.hpp"

namespace pgreshard {

// The tables of which the query needs only the rows of some tenants, with those tenants.
using TenantFilters = std::map<const ClassifiedTable*, Tenants>;

// Asks home's planner, which carries a condition such as `tenant_id = 42` through joins, views and
// subqueries. Goes on in the transaction of analyze_query().
TenantFilters find_filtered_tenants(Session& home, const ShardingSchema& sharding_schema,
                                    const ReadQuery& query);

// Returns nullopt if the query needs other rows too, reference tables aside.
std::optional<Tenants> get_query_tenants(const ReadQuery& query, const TenantFilters& expected);

}  // namespace pgreshard
