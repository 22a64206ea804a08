#pragma once

#include <string>

#include "core/directory/routes/routes.hpp"
#include "core/model/action.hpp"

namespace pgreshard {

// Giving a new tenant its shard.

struct TenantAssignment {
  TenantId tenant;
  std::string shard;
  bool is_settled = false;  // a move has brought it there, so nothing is left to do
};

// Read-only. `expected` is a shard, or empty to use the placement rule; a tenant that was placed
// keeps its shard. Throws PreconditionError if the tenant has rows or a route anywhere else.
TenantAssignment plan_tenant_assignment(const Config& config, Directory& directory,
                                        const TenantId& tenant, const std::string& expected);

Actions describe_tenant_assignment(const Config& config, const TenantAssignment& assignment);

// A cutover from home with nothing to copy, so it waits for the transactions open there, for at
// most `timeout`. Idempotent, also after a kill.
void assign_tenant(const Config& config, Directory& directory, const TenantAssignment& assignment,
                   Duration timeout);

}  // namespace pgreshard
