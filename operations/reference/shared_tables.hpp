#pragma once

#include <cstdint>
#include <optional>

#include "core/config/config.hpp"
#include "core/ownership/sharding_schema.hpp"
#include "core/postgres/connection/session.hpp"

// What `install` and the mirror's setup copy from home.
namespace pgreshard {

// Compares the reference rows of `shard`, which may be the mirror, with home's, and repairs them.
// With `seed`, also fills each of its `seed` tables that is empty.
void copy_shared_tables(const Config& config, const ShardingSchema& sharding_schema,
                        const Endpoint& home, const Endpoint& shard, bool seed);

// Call these before and after every shard is synchronized. Cutovers then need no stream until a
// reference row is written again. The first returns nullopt if a write is in progress.
std::optional<std::int64_t> count_reference_writes(Session& home);
void record_synchronized_writes(Session& home, std::int64_t write_count);

}  // namespace pgreshard
