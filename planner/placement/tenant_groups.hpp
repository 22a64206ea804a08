#pragma once

#include <vector>

#include "core/model/ids.hpp"

namespace pgreshard {

// Joins the lists that share a tenant. The groups are sorted, and so is each of them.
std::vector<Tenants> merge_groups(const std::vector<Tenants>& lists);

}  // namespace pgreshard
