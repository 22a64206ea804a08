#pragma once

#include <string>

#include "core/directory/directory.hpp"
#include "mover/shared/shared_row_copy.hpp"

// Synchronizing a copy of shared rows once, with or without a running stream.
namespace pgreshard {

// Whether the rules give any table reference rows.
bool has_reference_rules(const Config& config);

// The reference tables alone: home's feed brings the mirror all rows that have no tenant.
SharedRowSet make_mirrored_row_set(const std::shared_ptr<const ShardingSchema>& sharding_schema);

// Whether the session's shard is the writer of `rows`. Home always is that of the reference rows.
bool serves_origin(Session& origin, const SharedRowSet& rows);

// Throws unless the session's database is `target`, and is ready to have its rows overwritten.
void require_writable_copy(const Config& config, Session& shard, const SharedRowSet& rows,
                           const SharedRowTarget& target);

// Whether `migrate` has written shared rows on their origin, and has yet to run on `target`. Call
// it while holding the copy's lock, and then write nothing.
bool is_deferred_by_migration(const Config& config, const SharedRowTarget& target);

enum class Synchronization {
  catch_up,   // a running stream is trusted
  compare,    // it is asked for a comparison
  take_over,  // it may not know a new table yet, so its writer is stopped for the comparison
};

// Returns once the copy has all that `origin` had committed at the call: by waiting for its stream,
// or else by comparing it. Returns the problems of the rows that are retained or rejected.
Problems synchronize_shared_rows(const Config& config, const SharedRowSet& rows,
                                 const Endpoint& origin, const SharedRowTarget& target,
                                 Synchronization synchronization);

// Brings the reference rows of `shard` up to date, and only logs the rows in conflict. Does nothing
// for home.
void catch_up_reference_rows(const Config& config,
                             const std::shared_ptr<const ShardingSchema>& sharding_schema,
                             const std::string& shard);

// After a cutover of `tenants` to `shard`; see run_actions_for_arrivals().
void finish_referential_actions(const Config& config, const std::string& shard,
                                const Tenants& tenants, Duration max_age);

}  // namespace pgreshard
