#pragma once

#include <vector>

#include "core/config/config.hpp"

namespace pgreshard {

// `tenant.table` if it is a reference table, which has the tenants of all shards. Otherwise null.
const ClassifiedTable* find_reference_tenant_table(const ShardingSchema& sharding_schema);

// The tables that say which tenants have rows on a shard: `tenant.table` if its rows belong to
// tenants, or else all tenant tables that have a tenant column.
std::vector<const ClassifiedTable*> find_tenant_listing_tables(
    const TenancyConfig& tenancy, const ShardingSchema& sharding_schema);

}  // namespace pgreshard
