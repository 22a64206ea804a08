#include "planner/placement/tenant_groups.hpp"

#include <algorithm>
#include <map>

namespace pgreshard {

std::vector<Tenants> merge_groups(const std::vector<Tenants>& lists) {
  std::map<TenantId, Tenants> neighbours;
  for (const Tenants& list : lists) {
    for (const TenantId& tenant : list) {
      neighbours[tenant].push_back(list.front());
      neighbours[list.front()].push_back(tenant);
    }
  }
  std::vector<Tenants> groups;
  while (!neighbours.empty()) {
    Tenants& group = groups.emplace_back();
    for (Tenants unseen{neighbours.begin()->first}; !unseen.empty();) {
      const auto found = neighbours.extract(unseen.back());
      unseen.pop_back();
      if (found) {
        group.push_back(found.key());
        unseen.append_range(found.mapped());
      }
    }
    std::sort(group.begin(), group.end());
  }
  return groups;
}

}  // namespace pgreshard
