#pragma once

#include <map>
#include <string>
#include <vector>

#include "operations/rebalance/fleet_load.hpp"
#include "planner/placement/placement_rule.hpp"

namespace pgreshard {

// Converts a measured fleet and its configuration to the input of a placement rule.

// The configuration with the tenants that it names as PostgreSQL prints them.
Config canonicalize_config_tenants(Config config, Session& home, const std::string& tenant_type);

// A tenant whose `shard` is empty is new. `related` tenants form one group. A group is pinned to
// the shard that is dedicated to it, or else to its entry in `bound_for`.
PlacementTask build_placement_task(const Config& config, const std::vector<TenantLoad>& tenants,
                                   std::vector<Tenants> related,
                                   const std::map<TenantId, std::string>& bound_for);

}  // namespace pgreshard
