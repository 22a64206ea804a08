#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/util/errors.hpp"
#include "operations/rebalance/fleet_load.hpp"
#include "planner/placement/plan_file.hpp"

namespace pgreshard {

struct PlanRequest {
  LoadRequest load;
  std::vector<std::string> drain;  // empties these shards, and moves no other tenant
  bool largest_first = false;
  std::optional<std::size_t> limit;  // of tenants
};

struct ShardTotals {
  std::int64_t tenants = 0;
  double bytes = 0;
  double writes_per_second = 0;
};

// A plan, and what it would do to the fleet.
struct Proposal {
  Plan plan;
  std::map<TenantId, double> bytes;  // of each tenant that moves
  std::map<std::string, ShardTotals> before;
  std::map<std::string, ShardTotals> after;  // also counts the moves that are under way
  std::size_t under_way = 0;                 // tenants
  Problems advice;                           // to split the tenants that fit on no shard
  std::int64_t bytes_per_second = 0;         // that the estimate assumes for a move
  std::chrono::duration<double> estimate{0};
};

// Writes nothing, unless it is to sample writes. Throws RetryableError if a shard cannot be
// measured.
Proposal propose_plan(const Config& config, const PlanRequest& request);

}  // namespace pgreshard
