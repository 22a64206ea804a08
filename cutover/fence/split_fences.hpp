#pragma once

#include "core/directory/directory.hpp"
#include "core/ownership/sharding_schema.hpp"
#include "core/postgres/connection/session.hpp"

namespace pgreshard {

// Takes a shard from the splits that it has to those of `sharding_schema`, in one transaction: its
// record of them, the guards of their parts, and the fences of their tables.
void fence_splits(Session& shard, Directory& directory, const Splits& present,
                  const ShardingSchema& sharding_schema);

}  // namespace pgreshard
