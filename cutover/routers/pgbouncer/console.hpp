#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/postgres/connection/connection_string.hpp"
#include "core/postgres/connection/session_pool.hpp"
#include "cutover/routers/shard_address.hpp"

namespace pgreshard {

// The admin console of one PgBouncer process. It connects at the first use and stays connected.
// Each command has a timeout of 2 s, because another pooler's clients may be paused meanwhile.
class PoolerConsole {
 public:
  struct Database {
    ShardAddress address;
    std::int64_t pool_size = 0;
    bool is_paused = false;
  };
  using Databases = std::map<std::string, Database>;

  struct Pool {
    std::string database;
    std::string user;
    std::int64_t client_count = 0;
    std::int64_t server_count = 0;  // connections that have logged in
  };

  // `label` is the connection's application_name.
  explicit PoolerConsole(const Endpoint& admin, const std::string& label = "pgreshard");

  Rows run(const std::string& command);
  // The values of `column` in the result of a SHOW `command`; none if this release lacks it.
  std::vector<std::string> read_column(const std::string& command, const char* column);
  std::map<std::string, std::string> read_settings();
  Databases read_databases();
  std::vector<Pool> read_pools();
  // Where the `*` entry leads, if there is one.
  std::optional<ShardAddress> find_wildcard();

  // Throws TimedOut at `deadline`. The database is paused even then.
  void pause(const std::string& database, Deadline deadline);
  // Succeeds also if `database` is not paused, or does not exist.
  void resume(const std::string& database);

 private:
  SessionPool sessions_;
};

// The options of `admin` that lead to its pooler, without its credentials.
ConnectionOptions get_pooler_location(const Endpoint& admin);

}  // namespace pgreshard
