#include <fmt/format.h>

#include <algorithm>

#include "core/ownership/scope.hpp"
#include "core/postgres/connection/search_path.hpp"
#include "planner/check_context.hpp"

namespace pgreshard {
namespace {

// The fence evaluates a rule on a trigger's OLD and NEW, which lack the virtual generated columns.
std::string get_trigger_row_source(const Table& table) {
  std::vector<std::string> names;
  for (const Column& column : table.columns) {
    if (!column.is_virtual) {
      names.push_back(column.name);
    }
  }
  return names.size() == table.columns.size()
             ? table.relation()
             : fmt::format("(SELECT {} FROM {})", format_column_list(names), table.relation());
}

// The server is asked to parse the joins and conditions that an operator wrote.
void check_ownership_rules(const CheckContext& context, Findings& findings) {
  for (const ClassifiedTable& table : context.sharding_schema->tables) {
    if (table.ownerless_condition.empty() &&
        std::ranges::all_of(table.paths, [](const OwnerPath& path) {
          return path.enforced && path.condition.empty();
        })) {
      continue;
    }
    try {
      // The subquery is not planned, so it needs no schema of the application on the search path.
      query_catalog(
          *context.origin().session,
          fmt::format("SELECT false AND EXISTS (SELECT {} FROM {} child WHERE ({}\n))",
                      build_owner_expression(*context.sharding_schema, table, "child"),
                      get_trigger_row_source(table),
                      table.ownerless_condition.empty() ? "true" : table.ownerless_condition),
          {});
    } catch (const SqlError& error) {
      if (!error.is(sqlstate::kInsufficientPrivilege)) {
        findings.error(table.name.display(),
                       fmt::format("its via rule is not valid SQL: {}", error.what()),
                       "join columns of comparable types, or a text to an integer or uuid; in "
                       "`where` and `ownerless`, name only the table's own "
                       "columns that are not virtual, and put the schema before functions and "
                       "types of your own");
      }
    }
  }
}

const RegisterCheck kOwnershipRules("ownership-rules", check_ownership_rules);

}  // namespace
}  // namespace pgreshard
