#pragma once

#include <string>

#include "core/ownership/scope.hpp"

namespace pgreshard {

// A condition that is true for the row `t` unless a tenant outside the scope owns it. Through a
// join, a copied parent can appear to own another tenant's row that has the same key value.
std::string build_not_other_tenant_condition(const Scope& scope, const ClassifiedTable& table);

}  // namespace pgreshard
