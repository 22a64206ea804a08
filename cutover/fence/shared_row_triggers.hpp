#pragma once

#include "core/ownership/sharding_schema.hpp"
#include "core/postgres/connection/session.hpp"
#include "cutover/schema_change.hpp"

// The triggers on a shard that can be the origin of shared rows: home for the reference rows, and
// every shard for a split tenant's parent rows.
//
// - pgreshard_share_* count the writes, log referential actions, and report the keys of tables that
//   are only partly shared. Publishing those tables would send every tenant's changes.
// - pgreshard_hide_* keep old and partial copies out of the foreign keys' way.
//
// Only a tenant column is named in a trigger's definition, so migrations can alter the others.
namespace pgreshard {

// What gives each table the triggers that `sharding_schema` calls for, and drops all others.
SchemaChanges plan_shared_row_triggers(Session& shard, const ShardingSchema& sharding_schema,
                                       bool is_home);

}  // namespace pgreshard
