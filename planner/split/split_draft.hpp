#pragma once

#include <map>

#include "core/config/config.hpp"
#include "core/ownership/scope.hpp"
#include "core/postgres/connection/session.hpp"

// What splitting a tenant by a column would mean, before anything changes.
namespace pgreshard {

// `by` is TABLE.COLUMN as in SQL. A table follows the buckets if it has a foreign key to one that
// does, which can never be NULL. Throws UsageError or a PreconditionError if the column cannot be
// the key.
Split draft_split(const ShardingSchema& sharding_schema, const TenantId& tenant,
                  const std::string& by, int buckets);

// The foreign keys and unique constraints that would no longer hold over the whole tenant.
// `sharding_schema` is this session's, and has the split.
Problems find_broken_constraints(Session& shard, const Config& config,
                                 const ShardingSchema& sharding_schema, const Split& split);

// Those, and the rows that would belong to two buckets, on the shard that has the whole tenant.
Problems check_split(Session& shard, const Config& config, const Split& split);

// Counts the rows of each of the scope's parts, in the tables that have buckets.
std::map<TenantId, std::int64_t> count_bucket_rows(Session& shard, const Scope& scope);

// The shard's sharding schema, with this split beside those that it has.
std::shared_ptr<const ShardingSchema> read_schema_with_split(Session& shard, const Config& config,
                                                             const Split& split);

}  // namespace pgreshard
