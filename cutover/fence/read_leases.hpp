#pragma once

#include <optional>
#include <string>

#include "core/model/ids.hpp"
#include "core/postgres/connection/session.hpp"
#include "core/util/units.hpp"

// While a destination has a tenant's read lease, pgreshard.pin_reads() passes there. Before
// anything makes the copy inconsistent, the lease must be revoked and the pinned reads must have
// ended.
namespace pgreshard {

// Grants or renews the leases for `duration` from `start`, a time of the destination's clock,
// unless another process has taken over the move.
void grant_read_leases(Session& destination, const Tenants& tenants, FencingToken token,
                       const std::string& start, Duration duration);

void revoke_read_leases(Session& destination, const Tenants& tenants);

// Revokes the leases, and describes the pinned reads that are still running; nullopt if there are
// none. Precondition: take_over() has run, so that no earlier process can grant a lease again.
std::optional<std::string> try_end_flipped_reads(Session& destination, const Tenants& tenants);

// The same, but waits for the reads. Throws RetryableError after a minute.
void end_flipped_reads(Session& destination, const Tenants& tenants);

}  // namespace pgreshard
