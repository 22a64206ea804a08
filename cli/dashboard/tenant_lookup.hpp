#pragma once

#include <string>

#include "cli/dashboard/fleet_watch.hpp"

namespace pgreshard {

// The response of /tenant: `Lookup` in web/types.d.ts. `name` is as the operator typed it. Reads
// the route and the history; takes the moves and the tenant's existence and size from `watch`, so
// that a search reads no table of the application.
nlohmann::json look_up_tenant(const FleetWatch& watch, const std::string& name);

}  // namespace pgreshard
