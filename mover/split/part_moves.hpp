#pragma once

#include "mover/lease/leased_move.hpp"

// The additional steps of a move that carries parts of a split tenant.
namespace pgreshard {

// Call before any row is copied. Refuses while a split or merge is incomplete. If the base is
// moving, stops parent-row replication to the destination.
void begin_part_copies(LeasedMove& leased_move, const ShardingSchema& sharding_schema,
                       Session& destination);

// Gives the destination the rows that the buckets among these tenants reference. If it owns those
// rows, refuses buckets that reference ones which it has deleted.
void replicate_parents_for_buckets(const Config& config, const Move& move,
                                   const ShardingSchema& sharding_schema, const Tenants& tenants);

// `tenants` are no longer being copied, so parent-row replication to the destination resumes.
void resume_parent_replication(LeasedMove& leased_move, const Tenants& tenants);

// The shard has deleted its copy of these tenants.
void end_parent_replication(LeasedMove& leased_move, const Tenants& tenants,
                            const std::string& shard);

// The split tenants that have one of these parts.
Tenants find_split_tenants(const Splits& splits, const Tenants& parts);

}  // namespace pgreshard
