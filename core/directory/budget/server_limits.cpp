#include "core/directory/budget/server_limits.hpp"

#include <spdlog/spdlog.h>

#include <ranges>

#include "core/postgres/connection/connection_string.hpp"
#include "core/postgres/connection/session.hpp"
#include "core/util/system/interrupt.hpp"

namespace pgreshard {
namespace {

constexpr int kDefaultLimitDivisor = 5;
constexpr Duration kSettingLifetime = std::chrono::minutes(1);
constexpr Duration kUnknownSettingLifetime = std::chrono::seconds(10);
constexpr std::chrono::seconds kSettingTimeout{2};

std::string get_server_address(const Endpoint& endpoint) {
  ConnectionOptions options = parse_connection(endpoint);
  return fmt::format("{} {} {} {}", options["service"], options["host"], options["hostaddr"],
                     options["port"].empty() ? "5432" : options["port"]);
}

// An endpoint with a pool is about to be used, so its connection is worth keeping.
Session connect_for_setting(const Endpoint& server) {
  if (server.pool) {
    return Session(server);
  }
  ConnectionOptions options = parse_connection(server);
  options["connect_timeout"] = std::to_string(kSettingTimeout.count());
  return Session({server.name, format_connection_string(options)},
                 {.kind = SessionOptions::Kind::console});
}

std::optional<int> read_max_connections(const Endpoint& server) {
  try {
    Session session = connect_for_setting(server);
    session.set_deadline(Clock::now() + kSettingTimeout);
    return static_cast<int>(session.run("SHOW max_connections").front().integer(0));
  } catch (const Error& error) {
    check_interrupt();
    spdlog::debug("cannot read max_connections: {}", error.what());
    return std::nullopt;
  }
}

std::optional<int> find_connection_limit(const Config& config, const ShardConfig& server) {
  const std::string address = get_server_address(server);
  std::optional<int> limit;
  for (const ShardConfig& shard : config.shards) {
    if (shard.max_connections && get_server_address(shard) == address) {
      limit = std::min(limit.value_or(*shard.max_connections), *shard.max_connections);
    }
  }
  if (limit) {
    return limit;
  }
  return (config.server_settings ? config.server_settings->get_max_connections(server)
                                 : read_max_connections(server))
      .transform([](int setting) { return setting / kDefaultLimitDivisor; });
}

}  // namespace

std::string get_server_name(const Config& config, const Endpoint& endpoint) {
  const std::string address = get_server_address(endpoint);
  std::string name;
  for (const ShardConfig& shard : config.shards) {
    if ((name.empty() || shard.name < name) && get_server_address(shard) == address) {
      name = shard.name;
    }
  }
  return name;
}

std::string get_directory_server_name(const Config& config) {
  return get_server_name(config, config.directory.value_or(config.default_home()));
}

ConnectionCounts get_connection_limits(const Config& config, const ConnectionDemand& demand) {
  ConnectionCounts limits;
  for (const std::string& server : demand.fixed | std::views::keys) {
    if (const std::optional<int> limit =
            server.empty() ? std::nullopt : find_connection_limit(config, config.shard(server))) {
      limits[server] = *limit;
    }
  }
  return limits;
}

void require_connection_limits(const Config& config, const ConnectionDemand& demand,
                               const std::string& work) {
  const ConnectionCounts peak = demand.get_peak(1);
  for (const auto& [server, limit] : get_connection_limits(config, demand)) {
    if (const int minimum = peak.at(server) + kConnectionHeadroom; minimum > limit) {
      throw PermanentError(
          "connections.limit-too-low",
          fmt::format("{} needs {} connections on the server of shard {}, but the limit is {}",
                      work, minimum, server, limit),
          fmt::format("set max_connections to at least {} for shard {} and any other shard on that "
                      "server; the default is a fifth of the server's own setting",
                      minimum, server));
    }
  }
}

std::optional<int> ServerSettingCache::get_max_connections(const Endpoint& server) {
  std::unique_lock lock(mutex_);
  Entry& entry = entries_[server.connection];
  if (Clock::now() < entry.expires) {
    return entry.max_connections;
  }
  lock.unlock();
  const std::optional<int> setting = read_max_connections(server);
  lock.lock();
  // A server that refuses connections because it is full keeps its last limit.
  entry = {setting ? setting : entry.max_connections,
           Clock::now() + (setting ? kSettingLifetime : kUnknownSettingLifetime)};
  return entry.max_connections;
}

}  // namespace pgreshard
