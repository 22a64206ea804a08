#include <set>

#include "core/util/errors.hpp"
#include "planner/placement/plan_file.hpp"
#include "tests/fuzz/input.hpp"

// A file is a usage error, or else a plan in which no tenant moves twice, or to where it is.
int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace pgreshard;
  const auto as_typed = [](const std::vector<std::string>& typed) {
    Tenants tenants;
    for (const std::string& text : typed) {
      tenants.push_back({text});
    }
    return tenants;
  };
  try {
    const Plan plan = read_plan(fuzz::as_file(data, size), {"main", "s1", "s2"}, as_typed);
    std::set<TenantId> seen;
    for (const PlannedMove& wave : plan.waves) {
      fuzz::require(wave.from != wave.to);
      for (const TenantId& tenant : wave.tenants) {
        fuzz::require(seen.insert(tenant).second);
      }
    }
  } catch (const UsageError&) {
    return 0;
  }
  return 0;
}
