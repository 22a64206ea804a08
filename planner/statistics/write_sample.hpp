#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/ownership/sharding_schema.hpp"
#include "core/postgres/connection/session.hpp"
#include "planner/statistics/decoded_change.hpp"

namespace pgreshard {

// The rows that the application wrote to one database during a short time. It is read through a
// temporary slot that needs no publication, so nothing is left behind even after a kill.
class WriteSample {
 public:
  // Takes at least as long as `period`.
  WriteSample(const Endpoint& shard, Duration period);

  // Rows written each second, for each tenant.
  [[nodiscard]] std::map<std::string, double> compute_tenant_rates(
      Session& shard, const ShardingSchema& sharding_schema) const;

  // Rows written to `table` each second, for each value of `expression` over the row `t`. Excludes
  // those for which it is NULL, such as a delete whose key does not hold what it reads.
  [[nodiscard]] std::map<std::string, double> rates(Session& shard, const Table& table,
                                                    const std::string& expression) const;

 private:
  std::map<QualifiedName, std::vector<DecodedChange>> changes_;
  double rate_per_change_ = 0;
};

}  // namespace pgreshard
