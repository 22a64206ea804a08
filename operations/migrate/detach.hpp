#pragma once

#include "core/config/config.hpp"
#include "core/model/action.hpp"

namespace pgreshard {

// Removes our objects from `copy`, a restored copy of a shard, and gives its sequences their
// original settings. Refuses unless it can prove that `copy` is no member of the fleet. Can be
// killed and run again.
Actions detach_database(const Config& config, const Endpoint& copy, bool dry_run);

}  // namespace pgreshard
