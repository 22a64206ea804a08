#pragma once

#include <string>
#include <vector>

#include "core/directory/directory.hpp"
#include "core/ownership/sharding_schema.hpp"
#include "core/postgres/connection/session.hpp"
#include "operations/install/steps.hpp"

// When rows that every shard could write become reference rows, a shard may hold their only or
// latest version. install merges those into home before home's rows replace them:
//
//   1. record_unmerged_tables(), which stops every copy of reference rows to the shard.
//   2. The fence, after which the shard's rows no longer change.
//   3. merge_reference_rows(). It compares the rows once, and stores those that differ in
//      pgreshard.reference_conflicts. Each run writes the decided ones to home.
//
// Each step can be killed and repeated, and home takes writes throughout.
namespace pgreshard {

struct ReferenceMerge {
  Directory& directory;
  Session& home;
  Session& shard;
  const ShardingSchema& sharding_schema;  // home's
  std::vector<Session*> fleet;            // every shard, with home
};

// Refuses to turn a tenant table into a reference table while a move is live, because the move's
// cleanup would delete rows of it. `sharding_schema` must be this shard's.
void require_no_moves_of_reference_tables(Directory& directory, Session& shard,
                                          const ShardingSchema& sharding_schema);

// `sharding_schema` must be this shard's. Skips a shard that has never had a tenant.
void record_unmerged_tables(Session& shard, const ShardingSchema& sharding_schema, Steps& steps);

// Returns the conflicts that the operator must resolve. With none, the shard accepts reference
// rows.
Problems merge_reference_rows(const ReferenceMerge& merge);

}  // namespace pgreshard
