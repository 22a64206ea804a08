#pragma once

#include "cli/dashboard/fleet_watch.hpp"

namespace pgreshard {

// The response of /state: `State` in web/types.d.ts. Its size does not grow with the tenants.
nlohmann::json build_dashboard_state(const FleetWatch& watch);

}  // namespace pgreshard
