#pragma once

#include <vector>

#include "planner/differences/facts.hpp"

namespace pgreshard {

// A server's roles also serve its other databases. Returns `facts` without those about roles that
// are irrelevant to this one. Relevant are the roles that another fact uses, those that may read or
// write all data, the members of both, and the roles that any of these belong to.
std::vector<const Fact*> select_relevant_facts(const std::vector<Fact>& facts);

}  // namespace pgreshard
