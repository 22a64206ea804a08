#pragma once

#include "core/directory/moves/lease.hpp"
#include "mover/lease/progress.hpp"

// What a lease holder does while `pgreshard migrate` has suspended the moves.
namespace pgreshard {

// Returns if another process requests `lease`. Throws RestartRequired when the migration has ended,
// because the rules and the schema may have changed.
void wait_for_migration(const Lease& lease, Progress& progress);

void require_no_migration(const Lease& lease, Directory& directory);

}  // namespace pgreshard
