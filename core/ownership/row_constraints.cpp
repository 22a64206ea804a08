#include "core/ownership/row_constraints.hpp"

#include <fmt/format.h>

#include "core/ownership/sql/row_constraints.hpp"
#include "core/postgres/connection/search_path.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

constexpr std::string_view kNotNullViolation = "23502";
constexpr std::string_view kCheckViolation = "23514";
constexpr std::string_view kRaisedByPlpgsql = "P0";

// An unknown column or function, a missing privilege, or a write in a read-only session.
bool prevents_evaluation(const SqlError& error) {
  return error.is("42") || error.is("25006");
}

bool is_named_by(const RowConstraint& constraint, const SqlError& error) {
  return constraint.is_not_null
             ? error.is(kNotNullViolation) && error.fields().column == constraint.name
             : error.is(kCheckViolation) && error.fields().constraint == constraint.name;
}

}  // namespace

std::map<std::uint32_t, std::vector<RowConstraint>> read_row_constraints(
    Session& session, const std::string& table_oids) {
  std::map<std::uint32_t, std::vector<RowConstraint>> constraints;
  for (const Row& row : query_catalog(session, sql::row_constraints,
                                      {table_oids, std::string(kReplicationExemption)})) {
    constraints[static_cast<std::uint32_t>(row.integer(0))].push_back(
        {.name = row.text(1),
         .is_not_null = row.boolean(2),
         .label = row.text(3),
         .violation = row.text(4),
         .is_proven = row.boolean(5),
         .exempting_ddl = row.text(6)});
  }
  return constraints;
}

std::optional<std::string> find_violating_rows(Session& session, const Table& table,
                                               const std::string& rows,
                                               std::span<const RowConstraint> constraints) {
  std::vector<std::string> violations;
  for (const RowConstraint& constraint : constraints) {
    violations.push_back(constraint.violation);
  }
  try {
    // FILTER keeps the planner from evaluating a constraint on rows that are not among `rows`.
    const Rows found = session.run(fmt::format(
        "SELECT count(*) FILTER (WHERE {0}), min(ROW({1})::text COLLATE \"C\") FILTER (WHERE {0}) "
        "FROM {2}",
        any_of(violations), format_column_list(table.key, "t"), rows));
    const std::int64_t row_count = found.front().integer(0);
    if (row_count == 0) {
      return std::nullopt;
    }
    return fmt::format(
        "{} row(s) on {}{}", row_count, session.name(),
        table.key.empty()
            ? ""
            : fmt::format(", such as ({})={}", join_with_commas(table.key), found.front().view(1)));
  } catch (const SqlError& error) {
    if (is_row_constraint_error(error)) {
      return fmt::format("a row for which it raises an error ({})", error.what());
    }
    if (!prevents_evaluation(error)) {
      throw;
    }
  }
  // The others can still be evaluated.
  for (std::size_t i = 0; constraints.size() > 1 && i < constraints.size(); ++i) {
    if (auto found = find_violating_rows(session, table, rows, constraints.subspan(i, 1))) {
      return found;
    }
  }
  return std::nullopt;
}

std::string describe_exemption(
    const std::map<std::string, std::vector<std::string>>& shards_by_ddl) {
  std::string remedy =
      "correct those rows, or exempt replication from the constraint, which still binds the "
      "application.";
  for (const auto& [ddl, shards] : shards_by_ddl) {
    remedy += fmt::format(" On {}: {}", join_with_commas(shards), ddl);
  }
  return remedy;
}

bool is_row_constraint_error(const SqlError& error) {
  return error.is(kNotNullViolation) || error.is(kCheckViolation) || error.is(kRaisedByPlpgsql) ||
         error.is(sqlstate::kDataException);
}

std::optional<Problem> diagnose_rejection(Session& source, Session& destination, const Table& table,
                                          const std::string& condition, const SqlError& error) {
  const std::string table_oids =
      destination.query("SELECT ARRAY[$1::regclass::oid]", {table.name.quoted()}).front().text(0);
  const std::string rows = fmt::format("{} t WHERE {}", table.relation(), condition);
  const bool has_name = error.is(sqlstate::kIntegrityViolation);
  for (const auto& [oid, constraints] : read_row_constraints(destination, table_oids)) {
    for (const RowConstraint& constraint : constraints) {
      if (has_name ? !is_named_by(constraint, error) : constraint.is_not_null) {
        continue;
      }
      // The source may no longer have the row, or may evaluate the constraint differently.
      const auto found = find_violating_rows(source, table, rows, {&constraint, 1});
      if (found || has_name) {
        return Problem{"row-constraints.violated", table.name.display(),
                       fmt::format("{} on {} rejects {}", constraint.label, destination.name(),
                                   found.value_or("a row from " + source.name())),
                       describe_exemption({{constraint.exempting_ddl, {destination.name()}}})};
      }
    }
  }
  return std::nullopt;
}

}  // namespace pgreshard
