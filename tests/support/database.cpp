#include "tests/support/database.hpp"

#include <fmt/format.h>

#include <atomic>
#include <cstdio>
#include <utility>

#include "tests/support/wait_until.hpp"

namespace pgreshard::test {
namespace {

constexpr const char* grant_rights = R"(
GRANT CREATE ON DATABASE {} TO reshard;
GRANT CREATE ON SCHEMA public TO reshard;
ALTER DEFAULT PRIVILEGES FOR ROLE reshard IN SCHEMA public
  GRANT SELECT, INSERT, UPDATE, DELETE, TRUNCATE ON TABLES TO app;
ALTER DEFAULT PRIVILEGES FOR ROLE reshard IN SCHEMA public GRANT USAGE ON SEQUENCES TO app;
)";

constexpr const char* list_app_grants = R"(
SELECT format('GRANT USAGE ON SCHEMA %1$I TO app;
               GRANT SELECT, INSERT, UPDATE, DELETE, TRUNCATE ON ALL TABLES IN SCHEMA %1$I TO app;
               GRANT USAGE ON ALL SEQUENCES IN SCHEMA %1$I TO app', nspname)
FROM pg_namespace WHERE nspowner = 'reshard'::regrole AND nspname !~ '^(pg_|pgreshard)'
)";

std::string generate_database_name() {
  static std::atomic<int> count;
  return fmt::format("db{}", ++count);
}

}  // namespace

Database::Database(Server& server, const std::string& options)
    : server_(server), name_(generate_database_name()) {
  server_.admin().run(
      fmt::format("CREATE DATABASE {} TEMPLATE template0 STRATEGY file_copy {}", name_, options));
  admin().run(fmt::format(grant_rights, name_));
}

Database::Database(const Database* original)
    : server_(original->server_), name_(generate_database_name()) {
  Client control = server_.admin();
  control.run(
      fmt::format("CREATE DATABASE {} TEMPLATE {} STRATEGY file_copy", name_, original->name_));
  control.run(fmt::format("GRANT CREATE ON DATABASE {} TO reshard", name_));
}

Database::~Database() {
  idle_reader_.reset();
  try {
    if (server_.running()) drop();
  } catch (const std::exception& error) {
    fmt::print(stderr, "could not drop {}: {}\n", name_, error.what());
  }
}

void Database::drop() const {
  Client control = server_.admin();
  control.run("SET synchronous_commit = local");
  for (const auto& transaction :
       control.column("SELECT gid FROM pg_prepared_xacts WHERE database = " + literal(name_))) {
    admin().run("ROLLBACK PREPARED " + literal(transaction));
  }
  // A slot that is being read stops the drop, even a forced one.
  const auto end_sessions = fmt::format(
      "SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity WHERE datname = '{}'", name_);
  if (wait_until([&] { return control.number(end_sessions) == 0; })) {
    control.run(fmt::format("DROP DATABASE IF EXISTS {} WITH (FORCE)", name_));
  }
}

std::string Database::url(const std::string& role) const {
  return server_.url(name_, role);
}

template <class Result>
Result Database::read(Result (Client::*query)(const std::string&), const std::string& sql) const {
  std::unique_lock lock(reader_mutex_);
  std::optional<Client> reader = std::exchange(idle_reader_, std::nullopt);
  lock.unlock();
  // The test may have restarted the server, or terminated the backend.
  if (!reader || !reader->sqlstate("SELECT").empty()) reader = admin();
  Result result = (*reader.*query)(sql);
  if (reader->sqlstate("DISCARD ALL").empty()) {
    lock.lock();
    idle_reader_ = std::move(reader);
  }
  return result;
}

Rows Database::rows(const std::string& sql) const {
  return read(&Client::rows, sql);
}

std::string Database::value(const std::string& sql) const {
  return read(&Client::value, sql);
}

std::int64_t Database::number(const std::string& sql) const {
  return read(&Client::number, sql);
}

std::int64_t Database::count(const std::string& table, const std::string& where) const {
  return number(fmt::format("SELECT count(*) FROM {} WHERE {}", table, where));
}

void Database::grant_to_app() const {
  Client client = admin();
  for (const auto& grants : client.column(list_app_grants)) client.run(grants);
}

std::vector<std::string> Database::list_slots_and_publications() const {
  return read(
      &Client::column,
      "SELECT 'slot ' || slot_name FROM pg_replication_slots WHERE database = current_database() "
      "UNION ALL SELECT 'publication ' || pubname FROM pg_publication");
}

}  // namespace pgreshard::test
