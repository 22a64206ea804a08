#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/util/errors.hpp"
#include "planner/placement/placement_rule.hpp"

namespace pgreshard {
namespace {

// Integers go by value; UUIDs and text by their bytes, which no server's collation can change.
std::pair<std::int64_t, std::string> make_range_sort_key(const PlacementTask& task,
                                                         const TenantId& tenant) {
  return {task.numeric_tenants ? std::stoll(tenant.text) : 0, tenant.text};
}

std::size_t open_shard_named(const PlacementTask& task, const std::string& name) {
  const auto found = std::ranges::find_if(task.shards, [&](const ShardCapacity& shard) {
    return shard.name == name && shard.weight > 0;
  });
  if (found == task.shards.end()) {
    throw PreconditionError(Problem{"placement.closed-shard", "shard " + name,
                                    "has a range, but is drained, dedicated or of weight 0",
                                    "give its range to another shard in placement.ranges"});
  }
  return static_cast<std::size_t>(found - task.shards.begin());
}

// A range runs up to the start of the next one. The lowest also takes all below it.
Assignment assign_by_range(const PlacementTask& task) {
  std::map<std::pair<std::int64_t, std::string>, std::size_t> starts;
  for (const PlacementConfig::Range& range : task.settings.ranges) {
    if (!starts.emplace(make_range_sort_key(task, range.from), open_shard_named(task, range.shard))
             .second) {
      throw UsageError(fmt::format("two of placement.ranges start at {}", range.from.text));
    }
  }
  Assignment assignment;
  for (const TenantGroup& tenant_group : task.tenant_groups) {
    const auto next = starts.upper_bound(make_range_sort_key(task, tenant_group.tenants.front()));
    assignment.push_back((next == starts.begin() ? next : std::prev(next))->second);
  }
  return assignment;
}

const RegisterRule kRangeRule("ranges", assign_by_range);

}  // namespace

}  // namespace pgreshard
