#pragma once

#include "core/config/config.hpp"

namespace pgreshard {

// Returns the reads of the tenants `named` to the source, and sets their goal to `verify`. In a
// move that is `together`, it acts on all tenants.
void flip_back(const Config& config, MoveId move, const Tenants& named);

}  // namespace pgreshard
