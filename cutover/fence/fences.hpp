#pragma once

#include "core/ownership/sharding_schema.hpp"
#include "core/postgres/connection/session.hpp"
#include "cutover/schema_change.hpp"

namespace pgreshard {

// What gives each table of the shard the fences that `sharding_schema` calls for, and takes them
// from tables that need none: with an empty sharding schema, from all. A table with many partitions
// gets several consecutive changes with the same `what`; it counts as unfenced until its row
// triggers and its own statement trigger all have the new signature.
SchemaChanges plan_fence_changes(Session& shard, const ShardingSchema& sharding_schema,
                                 bool is_home);

// Only the additions of plan_fence_changes() to the tables with these oids, which must have no
// shared rows that lack their triggers.
SchemaChanges plan_fence_additions(Session& shard, const ShardingSchema& sharding_schema,
                                   bool is_home, const std::set<std::uint32_t>& tables);

// From now on home rejects changes to the rows of copy_referenced tables, as other shards always
// do. Call it before a move from or to home creates its slot, which waits for earlier writers.
void enforce_immutable_rows(Session& home);
bool are_immutable_rows_enforced(Session& home);

// Drops the trigger functions that no fence uses any more.
void drop_unused_fence_functions(Session& shard);

}  // namespace pgreshard
