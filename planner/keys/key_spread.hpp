#pragma once

#include <cstdint>
#include <optional>

#include "core/ownership/sharding_schema.hpp"
#include "core/postgres/connection/session.hpp"
#include "planner/statistics/write_sample.hpp"

namespace pgreshard {

// How the rows of a database fall over the values of a candidate key, which is the sharding
// schema's tenant.
struct KeySpread {
  bool is_sampled = false;
  std::int64_t values = 0;   // in a sample, a lower bound
  double largest_share = 0;  // of the rows that have a value
  double null_share = 0;     // of all rows of the covered tables
  // The fullest shard as a multiple of the mean: if values were hashed, and whatever the placement.
  double hashed_skew = 0;
  double least_skew = 0;
  bool rises = false;  // later rows have higher values, so ranges would send all inserts one way
};

// Reads about `budget` bytes of the covered tables.
KeySpread measure_spread(Session& session, const ShardingSchema& sharding_schema, int shards,
                         std::int64_t budget);

// The busiest value's share of the sampled writes; nullopt if none had a value.
std::optional<double> largest_write_share(Session& session, const ShardingSchema& sharding_schema,
                                          const WriteSample& sample);

}  // namespace pgreshard
