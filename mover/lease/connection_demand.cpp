#include "mover/lease/connection_demand.hpp"

#include <fmt/format.h>

#include "core/directory/budget/server_limits.hpp"
#include "core/postgres/connection/connection_pool.hpp"
#include "mover/shared/shared_rows.hpp"

namespace pgreshard {
namespace {

// Two for sync points, the walsender, the cutover's, and the holder of the seal's snapshot.
constexpr int kSourceConnections = 5;
constexpr int kSourceConnectionsPerWorker = 1;
// For sync points, stale keys and the cutover, and one for short checks.
constexpr int kDestinationConnections = 4;
// One for backfill and comparison, and one for replay.
constexpr int kDestinationConnectionsPerWorker = 2;
// To compare home's reference rows with a shard's. If home is in the move, one is a worker's.
constexpr int kReferenceTableConnections = 2;

}  // namespace

ConnectionDemand get_move_demand(const Config& config, const std::string& source,
                                 const std::string& destination) {
  ConnectionDemand demand = get_feed_demand(config, source);
  demand.add(get_server_name(config, config.shard(destination)), kDestinationConnections,
             kDestinationConnectionsPerWorker);
  if (!config.pgbouncers.empty() || !config.command_routers.empty()) {
    demand.add(get_directory_server_name(config), 1);  // for the RouterLock
  }
  const ShardConfig& home = config.default_home();
  if (has_reference_rules(config)) {
    demand.add(get_server_name(config, home),
               source == home.name || destination == home.name ? 1 : kReferenceTableConnections);
  }
  return demand;
}

ConnectionDemand get_feed_demand(const Config& config, const std::string& source) {
  ConnectionDemand demand;
  demand.add(get_directory_server_name(config), 1);
  demand.add(get_server_name(config, config.shard(source)), kSourceConnections,
             kSourceConnectionsPerWorker);
  return demand;
}

ConnectionDemand get_process_demand(const Config& config, const std::vector<std::string>& sources) {
  ConnectionDemand demand;
  // The publication monitor connects to each source that has a stream.
  for (const std::string& source : sources) {
    if (const std::string server = get_server_name(config, config.shard(source));
        !demand.fixed.contains(server)) {
      demand.add(server, 1);
    }
  }
  demand.add(get_directory_server_name(config), kStorePoolSize);
  return demand;
}

ConnectionRequest make_connection_request(const Config& config, ConnectionDemand demand) {
  ConnectionCounts limits = get_connection_limits(config, demand);
  return {std::move(demand), std::move(limits), config.move.parallelism};
}

void require_connections_for_move(const Config& config, const std::string& source,
                                  const std::string& destination) {
  ConnectionDemand demand = get_move_demand(config, source, destination);
  demand.add(get_process_demand(config, {source}));
  require_connection_limits(config, demand,
                            fmt::format("a move from {} to {}", source, destination));
}

Config with_connection_pool(Config config) {
  const auto pool = std::make_shared<ConnectionPool>();
  for (ShardConfig& shard : config.shards) {
    shard.pool = shard.pool ? shard.pool : pool;
  }
  return config;
}

}  // namespace pgreshard
