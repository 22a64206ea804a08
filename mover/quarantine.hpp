#pragma once

#include "mover/lease/leased_move.hpp"

namespace pgreshard {

// If `error` is a RejectedRows, finds the tenants that own those rows and calls
// request_quarantine() for them, so that the rest of the move can continue after a restart. Returns
// their problems. The result is empty if they cannot be separated from the other tenants, or there
// are no others.
Problems quarantine_rejected_tenants(LeasedMove& move, const PreconditionError& error);

}  // namespace pgreshard
