#include "planner/differences/role_filter.hpp"

#include <set>

namespace pgreshard {
namespace {

bool describes_role(const Fact& fact) {
  return fact.kind == "role" || fact.kind == "membership" || fact.kind == "role-setting";
}

// Adds the members of `roles`, or else the roles that they belong to, transitively.
void follow_memberships(const std::vector<Fact>& facts, bool add_members,
                        std::set<std::string>& roles) {
  for (std::size_t previous_count = 0; previous_count != roles.size();) {
    previous_count = roles.size();
    for (const Fact& fact : facts) {
      if (fact.kind == "membership" && fact.value &&
          roles.contains(add_members ? *fact.value : fact.role)) {
        roles.insert(add_members ? fact.role : *fact.value);
      }
    }
  }
}

}  // namespace

std::vector<const Fact*> select_relevant_facts(const std::vector<Fact>& facts) {
  std::set<std::string> roles{"pg_read_all_data", "pg_write_all_data"};
  for (const Fact& fact : facts) {
    if (!describes_role(fact) && !fact.role.empty() && !fact.role.starts_with("pg_")) {
      roles.insert(fact.role);
    }
  }
  follow_memberships(facts, true, roles);
  follow_memberships(facts, false, roles);
  std::vector<const Fact*> relevant;
  for (const Fact& fact : facts) {
    if (!describes_role(fact) || roles.contains(fact.role)) {
      relevant.push_back(&fact);
    }
  }
  return relevant;
}

}  // namespace pgreshard
