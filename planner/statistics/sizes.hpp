#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "core/model/ids.hpp"
#include "core/ownership/sharding_schema.hpp"
#include "core/postgres/connection/session.hpp"

namespace pgreshard {

// The size of a tenant's live rows as stored, with their index entries. Free space is not counted,
// so a shard's size drops as soon as a tenant has left.
struct TenantSize {
  double bytes = 0;
  double error = 0;  // two standard errors; 0 if every row was read
  // Its covariance with the total of all tenants. Tenants that share pages are sampled together, so
  // the variance of their total is the sum of these, and not of their own variances.
  double covariance = 0;
};

inline constexpr std::int64_t kDefaultSampleBytes = 128 * kMegabyte;
inline constexpr std::int64_t kEveryRow = std::numeric_limits<std::int64_t>::max();

// One size for each of the sorted `tenants`. Reads about `budget` bytes of the session's tables.
std::vector<TenantSize> measure_sizes(Session& shard, const ShardingSchema& sharding_schema,
                                      const Tenants& tenants, std::int64_t budget);

}  // namespace pgreshard
