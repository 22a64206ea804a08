#include "planner/keys/top_statements.hpp"

#include <fmt/format.h>

#include "core/postgres/connection/search_path.hpp"
#include "core/postgres/connection/session.hpp"
#include "core/postgres/connection/transaction.hpp"
#include "core/util/sql_text.hpp"
#include "planner/sql/foreign_code.hpp"
#include "planner/sql/planning_settings.hpp"
#include "planner/sql/top_statements.hpp"

namespace pgreshard {
namespace {

// pg_stat_statements turns interval '1 day' into interval $1, which is not SQL.
std::string fix_parameter_syntax(Session& session, const std::string& statement) {
  return session
      .query(R"(SELECT regexp_replace($1, '\m(interval|date|timestamp|timestamptz)\s+(\$\d+)', )"
             R"('\2::\1', 'gi'))",
             {statement})
      .front()
      .text(0);
}

// EXPLAIN (GENERIC_PLAN) would do this, from PostgreSQL 16 on.
std::string explain_generic_plan(Session& session, const std::string& statement) {
  session.run("DEALLOCATE ALL");
  const Transaction never_committed(session, std::string(sql::planning_settings));
  // With parameters, the server takes one statement only, whatever the text holds.
  session.query("PREPARE pgreshard_top AS " + fix_parameter_syntax(session, statement), {});
  const Rows nulls = session.run(
      "SELECT '(' || string_agg('NULL', ',') || ')' "
      "FROM pg_prepared_statements, unnest(parameter_types)");
  return session
      .run("EXPLAIN (VERBOSE, COSTS OFF, FORMAT JSON) EXECUTE pgreshard_top" +
           nulls.front().text(0))
      .front()
      .text(0);
}

}  // namespace

TopStatements read_top_statements(const Endpoint& database, const std::vector<Table>& tables,
                                  std::size_t count) {
  Session session(database);
  const Rows schema = session.run(
      "SELECT extnamespace::regnamespace FROM pg_extension WHERE extname = 'pg_stat_statements'");
  if (schema.empty()) {
    return {.unavailable_reason = "the database lacks the extension pg_stat_statements"};
  }
  if (const Rows found = query_catalog(session, sql::foreign_code); !found.empty()) {
    return {.unavailable_reason = fmt::format(
                "planning them could run {} with pgreshard's rights; run `keys` as a member of {}",
                found.front().view(0), format_display_name(found.front().view(1)))};
  }
  Rows rows;
  try {
    rows = session.run(fmt::format(fmt::runtime(sql::top_statements), schema.front().view(0)));
  } catch (const SqlError& error) {
    return {.unavailable_reason = error.what()};
  }
  TopStatements top;
  for (const Row& row : rows) {
    if (top.statements.size() == count) {
      break;
    }
    TopStatement statement{row.text(0), row.integer(1), row.real(2)};
    try {
      statement.shape = parse_statement_shape(
          statement.text, explain_generic_plan(session, statement.text), tables);
    } catch (const SqlError& error) {
      statement.error = error.what();
    }
    if (!statement.shape || !statement.shape->uses.empty()) {
      top.statements.push_back(std::move(statement));
    }
  }
  if (top.statements.empty()) {
    top.unavailable_reason = "pg_stat_statements has none of the application's";
  }
  return top;
}

}  // namespace pgreshard
