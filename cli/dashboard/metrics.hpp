#pragma once

#include "cli/dashboard/fleet_watch.hpp"
#include "cli/dashboard/web_server.hpp"

namespace pgreshard {

// The watch's state in the Prometheus text format; docs/monitoring.md lists the metrics. The number
// of series grows with the shards and the unfinished moves, never with the tenants.
WebPage create_metrics_page(const FleetWatch& watch);

}  // namespace pgreshard
