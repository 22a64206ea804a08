#include "planner/placement/placement_rule.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "core/util/errors.hpp"

namespace pgreshard {
namespace {

std::map<std::string, PlacementRule>& get_placement_rules() {
  static std::map<std::string, PlacementRule> rules;
  return rules;
}

void require_capacity(const PlacementTask& task, const Assignment& assignment) {
  std::vector<double> bytes(task.shards.size());
  std::vector<bool> receives(task.shards.size());
  for (std::size_t i = 0; i < assignment.size(); ++i) {
    bytes[assignment[i]] += task.tenant_groups[i].bytes;
    receives[assignment[i]] = receives[assignment[i]] || task.tenant_groups[i].arrives ||
                              task.tenant_groups[i].shard != assignment[i];
  }
  Problems problems;
  for (std::size_t i = 0; i < task.shards.size(); ++i) {
    const ShardCapacity& shard = task.shards[i];
    if (receives[i] && shard.capacity && std::llround(bytes[i]) > *shard.capacity) {
      problems.push_back(
          {"capacity.exceeded", "shard " + shard.name,
           fmt::format("would hold {}, more than its capacity of {}",
                       format_bytes(std::llround(bytes[i])), format_bytes(*shard.capacity)),
           "add a shard, raise its capacity, or lower its weight"});
    }
  }
  refuse_on_errors(problems);
}

}  // namespace

RegisterRule::RegisterRule(const char* name, PlacementRule rule) {
  get_placement_rules().emplace(name, rule);
}

Assignment assign_shards(const PlacementTask& task) {
  if (std::ranges::none_of(task.shards,
                           [](const ShardCapacity& shard) { return shard.weight > 0; })) {
    throw PreconditionError(Problem{"placement.no-weight", "every shard",
                                    "is drained, dedicated or of weight 0",
                                    "add a shard that can take tenants"});
  }
  Assignment assignment = get_placement_rules().at(task.settings.rule)(task);
  for (std::size_t i = 0; i < assignment.size(); ++i) {
    if (const TenantGroup& tenant_group = task.tenant_groups[i];
        tenant_group.fixed && tenant_group.shard) {
      assignment[i] = *tenant_group.shard;
    }
  }
  require_capacity(task, assignment);
  return assignment;
}

std::uint64_t compute_stable_hash(std::string_view text, std::uint64_t seed) {
  // FNV-1a, whose high bits SplitMix64's finaliser then spreads.
  std::uint64_t hash = 0xcbf29ce484222325U;
  for (const char letter : text) {
    hash = (hash ^ static_cast<unsigned char>(letter)) * 0x100000001b3U;
  }
  hash += seed * 0x9e3779b97f4a7c15U;
  hash = (hash ^ (hash >> 30U)) * 0xbf58476d1ce4e5b9U;
  hash = (hash ^ (hash >> 27U)) * 0x94d049bb133111ebU;
  return hash ^ (hash >> 31U);
}

}  // namespace pgreshard
