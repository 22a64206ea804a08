#include "operations/rebalance/fleet_placement.hpp"

#include <algorithm>

#include "core/ownership/schema_reader.hpp"
#include "planner/placement/tenant_groups.hpp"

namespace pgreshard {
namespace {

std::size_t find_shard_index(const Config& config, const std::string& name) {
  return static_cast<std::size_t>(&config.shard(name) - config.shards.data());
}

// A group that is spread over shards counts as being where its largest tenant is.
TenantGroup make_parcel(const Config& config, const std::vector<const TenantLoad*>& members,
                        const std::map<TenantId, std::string>& pins) {
  TenantGroup tenant_group;
  double largest = -1;
  std::optional<std::size_t> pinned;
  for (const TenantLoad* member : members) {
    tenant_group.tenants.push_back(member->tenant);
    tenant_group.bytes += member->size.bytes;
    tenant_group.writes += member->writes_per_second;
    if (!member->shard.empty() && member->size.bytes > largest) {
      largest = member->size.bytes;
      tenant_group.shard = find_shard_index(config, member->shard);
    }
    if (const auto pin = pins.find(member->tenant); pin != pins.end()) {
      if (pinned && *pinned != find_shard_index(config, pin->second)) {
        throw PreconditionError(
            Problem{"placement.conflicting-pins", describe(tenant_group.tenants),
                    "belong together, but are dedicated or moving to different shards",
                    "dedicate one shard to them, or let their moves finish"});
      }
      pinned = find_shard_index(config, pin->second);
    }
  }
  if (pinned) {
    tenant_group.arrives = tenant_group.shard != pinned;
    tenant_group.shard = pinned;
    tenant_group.fixed = true;
  }
  return tenant_group;
}

}  // namespace

Config canonicalize_config_tenants(Config config, Session& home, const std::string& tenant_type) {
  const auto canonical = [&](const Tenants& tenants) {
    return tenants.empty() ? tenants : canonicalize_tenants(home, tenant_type, to_strings(tenants));
  };
  for (ShardConfig& shard : config.shards) {
    shard.dedicated = canonical(shard.dedicated);
  }
  for (Tenants& group : config.placement.together) {
    group = canonical(group);
  }
  for (PlacementConfig::Range& range : config.placement.ranges) {
    range.from = canonical({range.from}).front();
  }
  return config;
}

PlacementTask build_placement_task(const Config& config, const std::vector<TenantLoad>& tenants,
                                   std::vector<Tenants> related,
                                   const std::map<TenantId, std::string>& bound_for) {
  PlacementTask task{config.placement};
  std::map<TenantId, std::string> pins = bound_for;
  for (const ShardConfig& shard : config.shards) {
    task.shards.push_back({shard.name, shard.dedicated.empty() ? shard.weight : 0, shard.capacity});
    for (const TenantId& tenant : shard.dedicated) {
      pins[tenant] = shard.name;
    }
  }
  related.append_range(config.placement.together);
  const std::vector<Tenants> groups = merge_groups(related);
  std::map<TenantId, std::size_t> group_of;
  for (std::size_t i = 0; i < groups.size(); ++i) {
    for (const TenantId& tenant : groups[i]) {
      group_of[tenant] = i;
    }
  }
  std::map<std::size_t, std::vector<const TenantLoad*>> members;
  for (const TenantLoad& each : tenants) {
    if (const auto group = group_of.find(each.tenant); group != group_of.end()) {
      members[group->second].push_back(&each);
    } else {
      task.tenant_groups.push_back(make_parcel(config, {&each}, pins));
    }
  }
  for (auto& [group, loads] : members) {
    std::ranges::sort(loads, {}, &TenantLoad::tenant);
    task.tenant_groups.push_back(make_parcel(config, loads, pins));
  }
  return task;
}

}  // namespace pgreshard
