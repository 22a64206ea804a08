#pragma once

#include <string>

#include "core/directory/directory.hpp"
#include "core/directory/moves/moves.hpp"
#include "core/postgres/connection/session.hpp"

// Keeps old and partial copies usable across a migration. The migration writes to a copy as it does
// to the owner's rows, but the results may differ, so a stream repairs the tables that were
// written. An old copy's seal is checked before, and replaced afterwards.
//
// Precondition of each function: the moves are suspended.
namespace pgreshard {

// Finishes every interrupted cutover and seal, while the shards still have one schema.
void finish_pending_cutovers(const Config& config, Directory& directory);

// Replaces each seal that its old copy no longer matches with a failed one.
void check_seals_before_migration(const Config& config, Directory& directory);

// Builds the indexes that a backfill has dropped, and records the tables as they are now.
void prepare_shard_for_migration(const Config& config, const ShardConfig& shard);

// Makes each stream into `shard` repair the tables whose copies the migration wrote, or may have
// written with triggers disabled. `moves` are the live moves.
void request_copy_repairs(Session& shard, const std::vector<Move>& moves);

// Reseals the old copies on shards where the migration wrote or altered a tenant table. A copy gets
// a failed seal if one of its other tables has changed.
void reseal_after_migration(const Config& config, Directory& directory);

// Nothing records what a migration writes on the mirror, but with the feeds suspended its
// statistics show it. Returns them as JSON.
std::string read_mirror_write_counts(Session& mirror);
void request_mirror_repairs(Session& mirror, const std::string& previous_write_counts);

}  // namespace pgreshard
