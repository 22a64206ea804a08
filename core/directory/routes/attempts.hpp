#pragma once

#include <functional>

#include "core/directory/routes/routes.hpp"

// The directory's side of a cutover. Of the attempts on a tenant, only the latest can commit.
namespace pgreshard {

// The exclusive right to change the routes of `tenants`, until the next attempt on them begins.
struct Attempt {
  Tenants tenants;
  Epoch epoch;
};

// Covers those of the recorded tenants that are on `source`, and invalidates their earlier
// attempts.
Attempt begin_attempt(Directory& directory, const Tenants& tenants, const std::string& source);
// The deciding write of a cutover: routes the tenants of `attempt` to `destination`, which owns
// their writes from this commit on. Returns false, and changes nothing, if the attempt was
// invalidated.
bool commit_route(Directory& directory, const Attempt& attempt, const std::string& destination);

// Whether the directory has seen this attempt on the tenant begin, and has lost no commit since.
bool has_recorded_attempt(Directory& directory, const TenantId& tenant, Epoch attempt);

// commit_route(), and a pending fence for `lost`, in one transaction.
bool commit_with_pending_fence(Directory& directory, const Attempt& attempt,
                               const std::string& destination, const std::string& lost);

// After this, `attempt` has committed or never will. Unlike begin_attempt(), it leaves a later
// attempt valid.
void void_attempt(Directory& directory, const Attempt& attempt);

// No attempt on `tenants` can begin or commit while `work` runs. If `work` stalls for longer than
// `timeout`, the server releases the locks, and this throws ConnectionLost.
void run_with_routes_locked(Directory& directory, const Tenants& tenants, Duration timeout,
                            const std::function<void()>& work);

}  // namespace pgreshard
