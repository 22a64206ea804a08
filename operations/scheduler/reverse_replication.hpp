#pragma once

#include "core/directory/directory.hpp"

namespace pgreshard {

// Stores reverse replication for the newest move in its hold that lacks it, if max_standbys allows
// that and the server keeps enough slots for max_moves other moves. Returns whether it did.
bool start_next_reverse_replication(const Config& config, Directory& directory);

}  // namespace pgreshard
