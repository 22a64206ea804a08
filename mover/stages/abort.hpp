#pragma once

#include "mover/lease/leased_move.hpp"

namespace pgreshard {

// Undoes the move for each tenant whose goal is `aborted`. A copy that the move made is deleted; an
// old copy that it started from is sealed again, and goes back to its hold.
void run_abort_stage(LeasedMove& leased_move);

// Requests an abort of `tenants`, which interrupts the lease holder, and returns when it is done.
void abort_tenants(const Config& config, Directory& directory, MoveId move, const Tenants& tenants);

}  // namespace pgreshard
