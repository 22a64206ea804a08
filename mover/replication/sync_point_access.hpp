#pragma once

#include <functional>

#include "core/directory/moves/moves.hpp"
#include "mover/replication/replicator.hpp"

namespace pgreshard {

// Runs `work` on the copy of some tenants of a move whose backfill is complete, holding the move's
// lease. A process that is running the move yields the lease, and acquires it again afterwards.
// After a schema change or a transient error, `work` starts again. With `repair`, the copy is
// repaired first.
void run_with_sync_points(const Config& config, Directory& directory, MoveId move,
                          const Tenants& tenants, bool repair,
                          const std::function<void(Replicator&)>& work);

}  // namespace pgreshard
