#pragma once

#include <map>
#include <string>

#include "core/directory/directory.hpp"
#include "core/postgres/connection/session.hpp"

// Finding and recording the tenants that shards served before install.
namespace pgreshard {

// The tenants that have rows on the shard and no guard there. A row of `tenant.table` as a
// reference table counts on home only.
Tenants find_unguarded_tenants(Session& shard, const Config& config,
                               const ShardingSchema& sharding_schema, bool has_guards);

// Takes those tenants for each shard. Removes from home's list the tenants of other shards that
// have nothing on home but their row of `tenant.table` as a reference table.
void remove_tenants_of_other_shards(Session& home, const Config& config,
                                    const ShardingSchema& sharding_schema,
                                    std::map<std::string, Tenants>& found);

// Takes those tenants for each shard. Refuses any that would have two owners.
void require_single_owners(Directory& directory, const std::map<std::string, Tenants>& found);

// Refuses an empty database that stands in for a shard to which tenants are routed.
void require_no_tenants(Directory& directory, const std::string& empty_shard);

// Routes the tenants to `shard` and, unless that is home, sets both shards' guards to match.
void register_existing_tenants(Directory& directory, Session& home, Session& shard,
                               const Tenants& tenants);

}  // namespace pgreshard
