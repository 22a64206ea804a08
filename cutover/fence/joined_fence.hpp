#pragma once

#include <cstdint>
#include <string>

#include "core/ownership/fence_state.hpp"
#include "core/ownership/scope.hpp"
#include "core/postgres/connection/session.hpp"

// The fence of a table that is owned through joins.
namespace pgreshard {

// Creates or replaces what finds the application's search path on the shard itself.
void install_search_path_objects(Session& shard);

// The search path for the shard's trigger functions, as of now.
std::string read_fence_search_path(Session& shard);

// SQL that creates or replaces the table's trigger function, and locks no table. Empty if the
// function is current. `sharding_schema` must be this shard's.
std::string build_joined_fence_function(Session& shard, const ShardingSchema& sharding_schema,
                                        const ClassifiedTable& table, FenceKind kind,
                                        const std::string& name, const std::string& search_path);

// Before the scope's rows are deleted: records the keys of those that own others through a join
// with no foreign key, so that the fence can still redirect a new child. Idempotent.
void record_deleted_parents(Session& shard, const Scope& scope, std::int64_t chunk_bytes);

}  // namespace pgreshard
