#pragma once

#include "core/directory/directory.hpp"
#include "core/model/action.hpp"

// A table that a migration creates has no fence at first, so a client with a stale route can write
// to it on a tenant's old shard. Precondition: prepare_shard_for_migration() has run.
namespace pgreshard {

// Fences the tables that the migration has created on `shard`, if they have the tenant column. The
// others need a rule, which is published once every shard is done.
Actions fence_created_tables(const Config& config, const ShardConfig& shard);

// Stores a failed seal for each old copy with a row that its owner lacks, in a table that had no
// fence before the migration. Requests the abort of that copy's reverse replication, whose repair
// would delete the row.
void protect_unfenced_writes(const Config& config, Directory& directory);

// Performs those aborts. Precondition: the moves are no longer suspended.
void finish_reverse_replication_aborts(const Config& config, Directory& directory);

}  // namespace pgreshard
