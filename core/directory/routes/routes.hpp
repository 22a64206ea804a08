#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/directory/directory.hpp"

namespace pgreshard {

struct Route {
  TenantId tenant;
  std::string read;
  std::string write;
  Epoch epoch;
};

Tenants get_tenants(const std::vector<Route>& routes);

// One route for each tenant, in the same order. An unknown tenant is on home, at epoch 0.
std::vector<Route> find_routes(Directory& directory, const Tenants& tenants);
// The same tenants, by the shard that takes their writes.
std::map<std::string, Tenants> group_by_owner(Directory& directory, const Tenants& tenants);
// Of every recorded tenant, sorted.
std::vector<Route> load_all_routes(Directory& directory);
// The same, without the tenants whose reads and writes both go to home.
std::vector<Route> load_routes_off_home(Directory& directory);
Tenants find_tenants_routed_to(Directory& directory, const std::string& shard);

// Gives a route to those of the tenants that have none.
void record_tenants(Directory& directory, const Tenants& tenants, const std::string& shard,
                    Epoch epoch);

// After a failover of the directory: restores a route from the shards' guards.
void restore_route(Directory& directory, const TenantId& tenant, const std::string& shard,
                   Epoch epoch);
void advance_epoch_to(Directory& directory, Epoch seen);

// Sends the reads of those tenants that `source` owns to `reader` for `lease`. Returns whether that
// changed a route, rather than only extending it.
bool lease_reads(Directory& directory, const Tenants& tenants, const std::string& source,
                 const std::string& reader, Duration lease);
void return_reads(Directory& directory, const Tenants& tenants, const std::string& reader);

// For each shard, the tenants that were taken from it while it could not be reached. It would
// accept their writes if it returned.
std::map<std::string, Tenants> load_pending_fences(Directory& directory);
void clear_pending_fences(Directory& directory, const std::string& shard, const Tenants& tenants);

}  // namespace pgreshard
