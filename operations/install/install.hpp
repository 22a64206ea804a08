#pragma once

#include "core/config/config.hpp"
#include "core/model/action.hpp"

namespace pgreshard {

// Brings the directory, every shard and the routers to what the configuration and the schema call
// for, and returns what that took. Refuses before any change; can be killed and run again.
Actions install_fleet(const Config& config, bool dry_run);

}  // namespace pgreshard
