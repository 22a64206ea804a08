#pragma once

#include "core/directory/routes/attempts.hpp"
#include "core/directory/routes/routes.hpp"
#include "core/postgres/connection/session.hpp"
#include "core/util/errors.hpp"
#include "cutover/fence/guards.hpp"
#include "cutover/protocol/arming.hpp"

namespace pgreshard {

// A guard learns a route only after the directory has committed it. So one of `guards` that is
// ahead of the directory shows that a failover lost that commit, and its route is restored.
void restore_lost_routes(Directory& directory, const Tenants& tenants,
                         const std::map<TenantId, Guard>& guards);

// For routes that were committed at `epoch`: opens `owner`, and redirects `former` to it. Skips the
// tenants for which `owner` has lost commits, and returns a problem for each.
Problems roll_forward(Session& owner, Session& former, const Tenants& tenants, Epoch epoch);

// Lets the source serve the tenants of an invalidated attempt again. Those that `arming` has stay
// armed for the next attempt.
void reopen_source(Session& source, const Attempt& invalidation, const Arming& arming);

// Returns the destination's guards from `arriving` to `incoming`.
void cancel_arrival(Session& destination, const Attempt& invalidation);

// Makes the routes and both shards' guards consistent, whichever step an attempt in either
// direction had reached: it is rolled forward if its route was committed, and invalidated
// otherwise. Returns the tenants that the destination owns. Throws PreconditionError if an owner
// has lost commits.
Tenants recover_attempts(Directory& directory, Session& source, Session& destination,
                         const Tenants& tenants, const Arming& arming);

}  // namespace pgreshard
