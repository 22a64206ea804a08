#pragma once

#include <set>
#include <vector>

#include "core/config/config.hpp"
#include "core/postgres/connection/session.hpp"
#include "core/sequences/sequences.hpp"

namespace pgreshard {

struct PerShardConstraint {
  const ClassifiedTable* table = nullptr;
  const Index* index = nullptr;
};

// The columns that hold a distinct value for each draw from a spaced or ranged sequence, as
// "orders.id". An undecided sequence counts as having the strategy that `check` advises.
std::set<std::string> find_spaced_columns(Session& session, const ShardingSchema& sharding_schema,
                                          const SequenceConfig& config);

// The unique and exclusion constraints on moving rows that two shards together could break: those
// that hold neither the tenant nor the key of a tenant's row, and that neither a spaced sequence
// nor a UUID fills. `sharding_schema` must be this session's.
std::vector<PerShardConstraint> find_per_shard_constraints(Session& session,
                                                           const ShardingSchema& sharding_schema,
                                                           const SequenceConfig& config);
// The same, for a caller that has read the shard's `sequences`.
std::vector<PerShardConstraint> find_per_shard_constraints(
    const std::vector<MovingSequence>& sequences, const ShardingSchema& sharding_schema,
    const SequenceConfig& config);

}  // namespace pgreshard
