#pragma once

#include <string>

#include "core/config/config.hpp"
#include "core/directory/budget/reservations.hpp"

// How many connections each kind of work has open at its peak. A change that opens another
// connection must be reflected here; the tests of hazard F8 measure the real peaks.
namespace pgreshard {

// A move, with its lease.
ConnectionDemand get_move_demand(const Config& config, const std::string& source,
                                 const std::string& destination);

// A mirror feed, with its lease. The mirror's own server has no limit.
ConnectionDemand get_feed_demand(const Config& config, const std::string& source);

// What a process needs outside its moves, if those read from the shards `sources`.
ConnectionDemand get_process_demand(const Config& config, const std::vector<std::string>& sources);

// `demand` with the limits of its servers, and the configured parallelism.
ConnectionRequest make_connection_request(const Config& config, ConnectionDemand demand);

// Throws a PermanentError if such a move cannot run within max_connections even alone.
void require_connections_for_move(const Config& config, const std::string& source,
                                  const std::string& destination);

// A copy of `config` whose shards have a ConnectionPool: the one that they have, or else a new one.
Config with_connection_pool(Config config);

}  // namespace pgreshard
