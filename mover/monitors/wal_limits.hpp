#pragma once

#include <cstdint>
#include <string>

#include "core/config/config.hpp"
#include "core/directory/directory.hpp"
#include "core/postgres/connection/session.hpp"

// Limits the WAL that streams retain on a source. A slot that retains more than
// move.max_retained_wal is dropped, and its copy is repaired later.
namespace pgreshard {

// Returns the bytes that `slot` retained.
std::int64_t enforce_wal_limit(const Config& config, Session& source, const std::string& slot);

// The same for the slots of all moves and of the mirror, whichever process reads them. Connects to
// no destination.
void enforce_all_wal_limits(const Config& config);

// A failover can undo the drop of a publication, and a lost shard can return with its slot.
void drop_ended_streams(Directory& directory, Session& shard);

}  // namespace pgreshard
