#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "core/config/config.hpp"
#include "core/directory/budget/connection_budget.hpp"

// Which shards share a server, and how many connections pgreshard may have there.
namespace pgreshard {

// The least name among the shards whose URL has the same host and port as `endpoint`. Empty if
// there is none: a server with no shard has no limit.
std::string get_server_name(const Config& config, const Endpoint& endpoint);
std::string get_directory_server_name(const Config& config);

// The limit of each server in `demand`: the least max_connections that its shards configure, or
// else a fifth of the server's own setting. Omits a server that it has to ask and cannot reach, so
// that work which needs only the other servers goes on.
ConnectionCounts get_connection_limits(const Config& config, const ConnectionDemand& demand);

// Throws a PermanentError if the peak of `demand` at parallelism 1, with the headroom, exceeds a
// server's limit. `work` names it in the message.
void require_connection_limits(const Config& config, const ConnectionDemand& demand,
                               const std::string& work);

// Each server's max_connections setting, read again after a minute. Thread-safe.
class ServerSettingCache {
 public:
  // Nothing if the server does not answer.
  std::optional<int> get_max_connections(const Endpoint& server);

 private:
  struct Entry {
    std::optional<int> max_connections;
    Deadline expires;
  };

  std::mutex mutex_;
  std::map<std::string, Entry> entries_;
};

}  // namespace pgreshard
