#pragma once

#include "core/config/config.hpp"

namespace pgreshard {

// Runs a Scheduler and the periodic jobs until a stop is requested: reverse replication, reference
// tables, split tenants, slot limits and fencing. Any number of workers may run, on any hosts.
void run_worker(const Config& config);

}  // namespace pgreshard
