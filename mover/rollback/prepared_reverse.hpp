#pragma once

#include <vector>

#include "core/directory/moves/work.hpp"
#include "mover/replication/move_replicator.hpp"

// While a worker runs, the stream of a move's reverse replication is created before the cutover.
// The two copies are equal then, so the old copy needs no seal and no comparison.
//
// Invariant: if the move records a prepared stream during a cutover attempt, that stream is
// complete and starts before the attempt.
namespace pgreshard {

// Whether max_standbys allows one more reverse replication between these shards, beside `work`.
// False if the configuration lacks either shard.
bool is_below_max_standbys(const Config& config, const std::vector<MoveWork>& work,
                           const std::string& owner, const std::string& old_shard);
// Whether the server of `owner` has a slot and a WAL sender beyond those that its moves may need.
bool has_spare_stream(const ShardConfig& owner);

// Replaces the prepared stream. Leaves none if no worker would read it, or if it cannot be created
// at once: the old copies are then sealed.
void prepare_reverse_stream(LeasedMove& move, const ShardingSchema& sharding_schema,
                            const Tenants& tenants);

// Call it before each round of cutover attempts, so that the stream skips any repair of the copy.
void advance_prepared_stream(LeasedMove& move, MoveReplicator& replicator);

// For the tenants that have just been cut over: runs the after_cutover hook, and stores their
// reverse replication in place of a seal. If that is no longer possible, drops the stream.
void start_prepared_reverse_replication(LeasedMove& move);

}  // namespace pgreshard
