#pragma once

#include <string_view>

#include "core/ownership/scope.hpp"
#include "mover/lease/leased_move.hpp"

namespace pgreshard {

// Returns when `throttle --pause` is not in force, or another process requests the lease. A cleanup
// ends the possibility of a rollback, so it must not even start while the move is paused.
RunResult wait_while_paused(LeasedMove& move);

// Deletes the old copies of those tenants, in `hold` or `cleanup`, that pass the checks. Whether
// the hold has passed is the caller's to decide. Returns the problems of the others, by their ids.
Problems run_cleanup_stage(LeasedMove& leased_move, const Tenants& tenants);

// Deletes the scope's rows from the destination of `stream_config`, under the throttle.
void delete_throttled(LeasedMove& leased_move, const StreamConfig& stream_config,
                      const Scope& scope, std::string_view purpose);

// Takes problems whose objects are tenant ids. Raises those tenants' alarms, and throws a
// PreconditionError. Does nothing if there are none.
void refuse_for_tenants(Directory& directory, MoveId move, Problems problems);

}  // namespace pgreshard
