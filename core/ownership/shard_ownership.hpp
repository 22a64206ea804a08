#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "core/model/ids.hpp"
#include "core/postgres/connection/session.hpp"

namespace pgreshard {

// The tenants whose rows a shard has in full, according to its guards. If read in the same snapshot
// as the rows, it is correct for them during any cutover. Two shards can claim one tenant; the
// higher epoch wins.
struct ShardOwnership {
  bool is_home = false;
  std::map<TenantId, Epoch> claimed;  // with the epoch of the route that brought each here
  std::map<TenantId, bool> disowned;  // with whether the shard may have rows of each

  bool operator==(const ShardOwnership&) const = default;
  // Returns nullopt if it does not claim the tenant. Home claims those of which it has no guard.
  [[nodiscard]] std::optional<Epoch> find_epoch(const TenantId& tenant) const;
};

struct OwnershipQuery {
  std::string shard;
  std::string fleet;
  // Of other tenants than these, only the disowned copies are read.
  std::optional<Tenants> only;
  // Where a table of the shard's schema pgreshard is found, if it is a foreign one.
  std::function<std::string(const std::string& name)> table = [](const std::string& name) {
    return "pgreshard." + name;
  };
};

// Refuses a database that is not that shard of that fleet.
ShardOwnership read_shard_ownership(Session& session, const OwnershipQuery& request);

}  // namespace pgreshard
