#include <cmath>
#include <limits>

#include "planner/placement/placement_rule.hpp"

namespace pgreshard {
namespace {

// Each shard draws a waiting time for the bucket, shorter for more weight, and the first one wins
// (rendezvous hashing). So no table of buckets is stored, and a new shard only takes buckets.
std::size_t get_shard_of_bucket(const std::vector<ShardCapacity>& shards, std::uint64_t bucket) {
  std::size_t winner = 0;
  double shortest = std::numeric_limits<double>::infinity();
  for (std::size_t i = 0; i < shards.size(); ++i) {
    const double draw =
        std::ldexp(static_cast<double>(compute_stable_hash(shards[i].name, bucket + 1) | 1U), -64);
    if (shards[i].weight > 0 && -std::log(draw) / shards[i].weight < shortest) {
      shortest = -std::log(draw) / shards[i].weight;
      winner = i;
    }
  }
  return winner;
}

Assignment assign_by_bucket(const PlacementTask& task) {
  std::vector<std::size_t> owners(static_cast<std::size_t>(task.settings.buckets));
  for (std::size_t bucket = 0; bucket < owners.size(); ++bucket) {
    owners[bucket] = get_shard_of_bucket(task.shards, bucket);
  }
  Assignment assignment;
  for (const TenantGroup& tenant_group : task.tenant_groups) {
    assignment.push_back(
        owners[compute_stable_hash(tenant_group.tenants.front().text) % owners.size()]);
  }
  return assignment;
}

const RegisterRule kBucketRule("buckets", assign_by_bucket);

}  // namespace

}  // namespace pgreshard
