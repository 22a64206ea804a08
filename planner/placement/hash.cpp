#include <algorithm>
#include <cmath>

#include "planner/placement/placement_rule.hpp"

namespace pgreshard {
namespace {

constexpr double kMaxPointsOfOneShard = 1'000'000;

// Consistent hashing. A shard's virtual nodes depend only on its name and weight, so adding a shard
// takes tenants from the others and moves none between them.
Assignment assign_by_hash_ring(const PlacementTask& task) {
  std::vector<std::pair<std::uint64_t, std::size_t>> ring;
  for (std::size_t shard = 0; shard < task.shards.size(); ++shard) {
    const auto points = static_cast<std::uint64_t>(std::min(
        std::ceil(task.shards[shard].weight * task.settings.virtual_nodes), kMaxPointsOfOneShard));
    for (std::uint64_t point = 1; point <= points; ++point) {
      ring.emplace_back(compute_stable_hash(task.shards[shard].name, point), shard);
    }
  }
  std::sort(ring.begin(), ring.end());

  Assignment assignment;
  for (const TenantGroup& tenant_group : task.tenant_groups) {
    const auto next = std::lower_bound(
        ring.begin(), ring.end(),
        std::pair(compute_stable_hash(tenant_group.tenants.front().text), std::size_t{0}));
    assignment.push_back((next == ring.end() ? ring.front() : *next).second);
  }
  return assignment;
}

const RegisterRule kHashRule("hash", assign_by_hash_ring);

}  // namespace

}  // namespace pgreshard
