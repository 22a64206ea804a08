#include "core/postgres/connection/direct_connection.hpp"

#include <fmt/format.h>

#include "core/util/errors.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {

std::string get_direct_connection_guard(int reported_pid) {
  // The search path is still the role's, so every name is qualified.
  return fmt::format(
      "SELECT 1 OPERATOR(pg_catalog./) CASE WHEN pg_catalog.pg_backend_pid() "
      "OPERATOR(pg_catalog.=) '{}' THEN 1 ELSE 0 END AS pgreshard_refuses_a_pooler;\n",
      reported_pid);
}

std::string get_session_preamble(int reported_pid, const std::string& label) {
  return fmt::format("{}SET application_name = {};\n", get_direct_connection_guard(reported_pid),
                     quote_literal(label));
}

void throw_if_pooled(const std::string& endpoint_name, std::string_view sqlstate) {
  constexpr std::string_view kDivisionByZero = "22012";
  if (sqlstate == kDivisionByZero) {
    throw PreconditionError(Problem{
        "connection.pooler", endpoint_name,
        "its URL leads through a connection pooler (the process id of the connection is not the "
        "backend's), where our session settings and locks would reach other clients",
        "put the host and port of the PostgreSQL server itself in the URL"});
  }
}

}  // namespace pgreshard
