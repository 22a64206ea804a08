#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/config/config.hpp"

namespace pgreshard {

// The input of a placement rule. A rule is a pure function: one file in planner/placement/ with a
// RegisterRule.

// Tenants that must share a shard; usually just one.
struct TenantGroup {
  Tenants tenants;  // sorted
  double bytes = 0;
  double writes = 0;
  std::optional<std::size_t> shard;  // where it is; nothing for a new tenant
  bool fixed = false;                // it stays there, whatever the rule says
  bool arrives = false;              // it is fixed on a shard that it has yet to move to
};

struct ShardCapacity {
  std::string name;
  double weight = 1;  // 0 if it is to get nothing
  std::optional<std::int64_t> capacity;
};

struct PlacementTask {
  PlacementConfig settings;
  std::vector<ShardCapacity> shards;  // at least one has some weight
  std::vector<TenantGroup> tenant_groups;
  bool numeric_tenants = false;
};

// For each group, the index of its shard.
using Assignment = std::vector<std::size_t>;
using PlacementRule = Assignment (*)(const PlacementTask& task);

struct RegisterRule {
  RegisterRule(const char* name, PlacementRule rule);
};

// Applies the rule that the settings name. Throws PreconditionError if no shard has any weight, or
// if the result would add to a shard that is then over its capacity.
Assignment assign_shards(const PlacementTask& task);

// The same on every machine and in every release, since placements depend on it.
std::uint64_t compute_stable_hash(std::string_view text, std::uint64_t seed = 0);

}  // namespace pgreshard
