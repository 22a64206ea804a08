#include "operations/query/foreign/foreign_servers.hpp"

#include <fmt/format.h>

#include "core/postgres/connection/connection_string.hpp"
#include "core/postgres/connection/transaction.hpp"
#include "core/util/sql_text.hpp"
#include "operations/sql/keep_foreign_server.hpp"

namespace pgreshard {

std::string format_foreign_server_name(const std::string& shard) {
  return "pgreshard_" + shard;
}

void ensure_foreign_server(Session& home, const Endpoint& shard) {
  const ConnectionOptions ours = get_connection_options(shard, "");
  // A row security policy would silently make the result incomplete.
  std::vector<std::string> names{"options"};
  std::vector<std::string> values{
      "-c row_security=off -c statement_timeout=0 -c idle_in_transaction_session_timeout=0"};
  for (const char* name : {"host", "hostaddr", "port", "dbname", "service", "sslmode",
                           "sslrootcert", "target_session_attrs", "connect_timeout",
                           "keepalives_idle", "keepalives_interval", "keepalives_count"}) {
    if (ours.contains(name)) {
      names.emplace_back(name);
      values.push_back(ours.at(name));
    }
  }
  const std::string role = home.run("SELECT quote_ident(current_user)").front().text(0);
  try {
    Transaction transaction(
        home, "BEGIN; SELECT pg_advisory_xact_lock(hashtextextended('pgreshard fdw', 0))");
    const Rows missing = home.query(
        std::string(sql::keep_foreign_server),
        {format_foreign_server_name(shard.name), format_array(names), format_array(values),
         ours.contains("user") ? std::optional(ours.at("user")) : std::nullopt});
    transaction.commit(missing.front().text(0));
  } catch (const SqlError& error) {
    if (!error.is(sqlstate::kInsufficientPrivilege)) {
      throw;
    }
    throw PreconditionError(Problem{
        "postgres_fdw.privilege", "shard " + home.name(),
        fmt::format("this query needs rows of several shards side by side ({})", error.what()),
        fmt::format("as an administrator there: CREATE EXTENSION IF NOT EXISTS postgres_fdw SCHEMA "
                    "pgreshard; GRANT USAGE ON FOREIGN DATA WRAPPER postgres_fdw TO {};",
                    role)});
  }
}

void explain_foreign_failure(const SqlError& error, const std::string& home,
                             const std::string& shard) {
  const bool lacks_password = error.is("2F003") || error.fields().detail.contains("password");
  if (!lacks_password) {
    throw error.with_message(
        fmt::format("cannot read shard {}: {}. {}", shard, error.what(), error.fields().detail));
  }
  throw PreconditionError(Problem{
      "postgres_fdw.password", "shard " + home,
      fmt::format("cannot log in to {} ({}), and pgreshard stores no password", shard,
                  error.what()),
      fmt::format("on {}, and likewise for each other shard: ALTER USER MAPPING FOR CURRENT_USER "
                  "SERVER {} OPTIONS (ADD password '...'); if the shard asks for none, an "
                  "administrator adds password_required 'false' instead",
                  home, format_display_name(format_foreign_server_name(shard)))});
}

}  // namespace pgreshard
