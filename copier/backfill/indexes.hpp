#pragma once

#include <functional>

#include "copier/copy_state.hpp"
#include "copier/stream_config.hpp"
#include "core/ownership/scope.hpp"
#include "core/postgres/connection/session_pool.hpp"

// On a shard that serves no tenant, building an index after the backfill is much faster than
// maintaining it row by row.
namespace pgreshard {

// Drops the secondary indexes of the large tables that are still empty, in the transaction that
// stores their definitions. Keeps those that replay needs.
void drop_secondary_indexes(Session& destination, const StreamConfig& stream_config,
                            const Scope& scope, const CopyState& state);

// Builds every index that any move dropped here. Must be done before the shard serves a tenant.
void restore_indexes(SessionPool& shard, const std::function<void(double fraction)>& progress = {});

// Runs ANALYZE; without it the planner estimates the copied tables as nearly empty.
void analyze_copied_tables(SessionPool& destination, const Scope& scope, const CopyState& state);

}  // namespace pgreshard
