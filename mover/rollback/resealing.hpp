#pragma once

#include "mover/lease/leased_move.hpp"

namespace pgreshard {

// For a move that reverses another and is being aborted: returns the old copies of `tenants` to the
// earlier move's hold. Call it before the move's stream is dropped. Idempotent.
//
// A copy gets a valid seal only if it equals its owner, or still matches the seal that it had
// before this move. Any other gets a failed seal and an alarm, so that cleanup refuses it.
void reseal_old_copies(LeasedMove& leased_move, const Tenants& tenants);

// For a move that reverses another: applies a sync point, and returns those of `tenants` whose old
// copy then equals the owner's rows. Deleting such a copy loses nothing, so it needs no seal.
Tenants find_equal_old_copies(LeasedMove& leased_move, const Tenants& tenants);

}  // namespace pgreshard
