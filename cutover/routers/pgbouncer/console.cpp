#include "cutover/routers/pgbouncer/console.hpp"

#include <fmt/format.h>
#include <libpq-fe.h>

#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

constexpr std::chrono::seconds kConsoleTimeout{2};

Endpoint with_console_timeout(const Endpoint& console) {
  ConnectionOptions options = parse_connection(console);
  options.emplace("connect_timeout", std::to_string(kConsoleTimeout.count()));
  return {console.name, format_connection_string(options)};
}

// Releases differ in the order of their columns.
int find_console_column(const Rows& rows, const char* name) {
  return PQfnumber(rows.raw(), name);
}

}  // namespace

PoolerConsole::PoolerConsole(const Endpoint& admin, const std::string& label)
    : sessions_(with_console_timeout(admin), 1,
                {.label = label, .kind = SessionOptions::Kind::console}) {}

Rows PoolerConsole::run(const std::string& command) {
  Session& session = sessions_[0];
  const DeadlineGuard limit(session, Clock::now() + kConsoleTimeout);
  return session.run(command);
}

std::vector<std::string> PoolerConsole::read_column(const std::string& command,
                                                    const char* column) {
  const Rows rows = run(command);
  std::vector<std::string> values;
  if (const int index = find_console_column(rows, column); index >= 0) {
    for (const Row row : rows) {
      values.push_back(row.text(index));
    }
  }
  return values;
}

std::map<std::string, std::string> PoolerConsole::read_settings() {
  std::map<std::string, std::string> settings;
  for (const Row row : run("SHOW CONFIG")) {
    settings[row.text(0)] = row.text(1);
  }
  return settings;
}

PoolerConsole::Databases PoolerConsole::read_databases() {
  const Rows rows = run("SHOW DATABASES");
  const int name = find_console_column(rows, "name");
  const int host = find_console_column(rows, "host");
  const int port = find_console_column(rows, "port");
  const int database = find_console_column(rows, "database");
  const int pool_size = find_console_column(rows, "pool_size");
  const int paused = find_console_column(rows, "paused");
  Databases databases;
  for (const Row row : rows) {
    databases[row.text(name)] = {{row.text(host), row.text(port), row.text(database)},
                                 row.integer(pool_size),
                                 row.integer(paused) != 0};
  }
  return databases;
}

std::vector<PoolerConsole::Pool> PoolerConsole::read_pools() {
  const Rows rows = run("SHOW POOLS");
  const int database = find_console_column(rows, "database");
  const int user = find_console_column(rows, "user");
  std::vector<Pool> pools;
  for (const Row row : rows) {
    const auto count = [&](const char* name) {
      return row.integer(find_console_column(rows, name));
    };
    pools.push_back({row.text(database), row.text(user), count("cl_active") + count("cl_waiting"),
                     count("sv_active") + count("sv_idle") + count("sv_used")});
  }
  return pools;
}

std::optional<ShardAddress> PoolerConsole::find_wildcard() {
  // No command shows `*`, but RECONNECT makes an entry from it. PgBouncer hides an entry without
  // clients at its next maintenance pass, which may come before the SHOW.
  const std::string name = "pgreshard.wildcard";
  constexpr int kMaxTries = 10;
  for (int try_count = 0; try_count < kMaxTries; ++try_count) {
    try {
      run("RECONNECT " + quote_name(name));
    } catch (const SqlError&) {
      return std::nullopt;
    }
    if (const Databases databases = read_databases(); databases.contains(name)) {
      return databases.at(name).address;
    }
  }
  throw TimedOut(fmt::format("{} does not show its `*` entry", sessions_.endpoint().name));
}

void PoolerConsole::pause(const std::string& database, Deadline deadline) {
  Session& session = sessions_[0];
  session.send("PAUSE " + quote_name(database));
  // PgBouncer cannot cancel a PAUSE, and the pause outlives this connection.
  if (!session.has_answered_by(deadline)) {
    session.close();
    throw TimedOut(
        fmt::format("{} could not pause {} in time: a client holds its server connection, in a "
                    "long transaction or because pool_mode is session",
                    sessions_.endpoint().name, database));
  }
  session.receive();
}

void PoolerConsole::resume(const std::string& database) {
  const auto try_resume = [&] {
    try {
      run("RESUME " + quote_name(database));
    } catch (const SqlError&) {
      if (read_databases()[database].is_paused) {
        throw;
      }
    }
  };
  try {
    try_resume();
  } catch (const ConnectionLost&) {
    // The connection may have broken earlier, while the pooler kept running.
    try_resume();
  }
}

ConnectionOptions get_pooler_location(const Endpoint& admin) {
  ConnectionOptions options = parse_connection(admin);
  for (const char* name : {"user", "password", "dbname"}) {
    options.erase(name);
  }
  return options;
}

}  // namespace pgreshard
