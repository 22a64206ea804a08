#include "core/postgres/errors.hpp"

#include <fmt/format.h>
#include <libpq-fe.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <memory>

namespace pgreshard {
namespace {

struct SqlStateRule {
  std::string_view prefix;  // a whole SQLSTATE, or a class
  SqlError::Kind kind = SqlError::Kind::transient;
  std::string_view remedy;
};

// The first entry that matches applies.
constexpr auto kSqlStateRules = std::to_array<SqlStateRule>({
    {"08"},                             // connection exception
    {"25006"},                          // read-only: a standby that is not promoted yet
    {"40"},                             // serialization failure, deadlock
    {"53300"},                          // too many connections
    {"55006"},                          // object in use
    {"55P03"},                          // lock not available
    {"57"},                             // cancelled, or the server is shutting down
    {"72000"},                          // snapshot too old
    {"RS002", SqlError::Kind::fenced},  // the tenant is in a cutover
    {"RS003", SqlError::Kind::fenced},  // another process has taken the move over
    {"53100", SqlError::Kind::server, "free disk space on that server"},
    {"53", SqlError::Kind::server, "raise the server's limit that the message names"},
    {"58", SqlError::Kind::server, "correct the I/O error that the server's log describes"},
    {"XX", SqlError::Kind::statement,
     "correct the internal error or corruption that the server's log describes"},
    {"42501", SqlError::Kind::statement,
     "grant the missing privilege; `pgreshard check` lists those that are required"},
    {"42", SqlError::Kind::statement,
     "run `pgreshard check`, and correct the schema or the rule that it reports"},
    {"", SqlError::Kind::statement,
     "remove the cause that the server names; its log has the statement"},
});

const SqlStateRule& get_sqlstate_rule(std::string_view state) {
  return *std::ranges::find_if(
      kSqlStateRules, [&](const SqlStateRule& rule) { return state.starts_with(rule.prefix); });
}

// Empty for a retryable error.
std::string get_sqlstate_remedy(std::string_view state) {
  const std::string_view remedy = get_sqlstate_rule(state).remedy;
  return remedy.empty() ? "" : fmt::format("{}; then run the command again", remedy);
}

constexpr auto kPermanentLoginErrors = std::to_array<std::string_view>({
    " 28000\n",  // invalid authorization
    " 28P01\n",  // wrong password
    " 3D000\n",  // no such database
    " 42501\n",  // no CONNECT or REPLICATION privilege
    // libpq's own errors have no SQLSTATE.
    "invalid sslmode",
    "invalid port number",
    "invalid integer value",
    "invalid target_session_attrs",
    "does not support SSL",
    "root certificate file",
    "certificate verify failed",
    "does not match host name",
});

bool is_login_rejected(const std::string& connection_string) {
  constexpr int kStepTimeoutMilliseconds = 1000;
  const std::unique_ptr<PGconn, void (*)(PGconn*)> connection(
      PQconnectStart(connection_string.c_str()), PQfinish);
  PQsetErrorVerbosity(connection.get(), PQERRORS_SQLSTATE);
  for (auto status = PGRES_POLLING_WRITING; status != PGRES_POLLING_FAILED;
       status = PQconnectPoll(connection.get())) {
    pollfd socket{PQsocket(connection.get()),
                  static_cast<short>(status == PGRES_POLLING_READING ? POLLIN : POLLOUT), 0};
    if (socket.fd < 0) {
      break;
    }
    if (status == PGRES_POLLING_OK || poll(&socket, 1, kStepTimeoutMilliseconds) <= 0) {
      return false;
    }
  }

  const std::string_view message = PQerrorMessage(connection.get());
  return PQconnectionNeedsPassword(connection.get()) != 0 ||
         std::ranges::any_of(kPermanentLoginErrors,
                             [&](std::string_view text) { return message.contains(text); });
}

}  // namespace

Unreachable::Unreachable(std::string message, const std::string& connection_string)
    : Unreachable(std::move(message), is_login_rejected(connection_string)) {}

Unreachable::Unreachable(std::string message, bool is_rejected)
    : ConnectionLost(
          {.code = is_rejected ? "connection.rejected" : "connection.unreachable",
           .cause = std::move(message),
           .remedy = is_rejected
                         ? "correct the role, password, database or TLS options in the URL, "
                           "or the server's pg_hba.conf"
                         : ""},
          !is_rejected) {}

SqlError::SqlError(const std::string& message, Fields fields)
    : OperationError({.code = "sql." + fields.state,
                      .cause = message,
                      .remedy = get_sqlstate_remedy(fields.state)},
                     get_sqlstate_rule(fields.state).kind <= Kind::fenced),
      fields_(std::move(fields)) {}

SqlError::Kind SqlError::get_kind() const {
  return get_sqlstate_rule(fields_.state).kind;
}

}  // namespace pgreshard
