#pragma once

#include "core/directory/routes/routes.hpp"

// A tenant counts as deleted if it has a route but no row on its shard, nor in a `tenant.table`
// that is a reference table. A split tenant never does, nor one that the configuration names.
namespace pgreshard {

// Those of `routes` whose tenants are deleted, sorted. Only reads.
Tenants find_deleted_tenants(const Config& config, Directory& directory,
                             const std::vector<Route>& routes);

struct RouteRemoval {
  Tenants tenants;         // empty: all
  bool skip_wait = false;  // for `tenants` only
  bool dry_run = false;
};

// Removes the route of each tenant that has been deleted for `move.hold`, and at least a day, and
// is in no live move. The wait covers a tenant that is placed before its first row, and rows that
// are restored after an accident. Deletes no row: an old copy goes by its move's cleanup, which
// comes first. Can be killed and run again. Logs what it does; a failure is a warning.
void remove_deleted_tenants(const Config& config, const RouteRemoval& removal);

}  // namespace pgreshard
