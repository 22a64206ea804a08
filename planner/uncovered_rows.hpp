#pragma once

#include "core/ownership/sharding_schema.hpp"
#include "core/postgres/connection/session.hpp"
#include "core/util/errors.hpp"

// Rows that refer to a parent which no `via` rule can find: those of a polymorphic type that no
// `where` covers, and those whose text spells a key in an unsupported way. Their tenant is unknown,
// so a cutover of any tenant could leave them behind, and its cleanup could delete their parent.
// Rows that the table's `ownerless` condition selects are exempt.
namespace pgreshard {

// Reads every row of each table whose rule has a `where` or a join that casts.
Problems find_uncovered_rows(Session& shard, const ShardingSchema& sharding_schema);

// The same over the first `row_count` rows of each such table.
Problems sample_uncovered_rows(Session& shard, const ShardingSchema& sharding_schema,
                               int row_count);

// Throws PreconditionError if find_uncovered_rows() finds any.
void refuse_uncovered_rows(const Endpoint& shard, const ShardingSchema& sharding_schema);

}  // namespace pgreshard
