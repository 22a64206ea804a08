#include "copier/shared/shared_row_sql.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "copier/backfill/row_transfer.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

// Joins the row `t` to the row of a values relation that has its key.
std::string build_given_key_join(const Table& table) {
  std::vector<std::string> pairs;
  for (const auto& [index, name] : table.stored_columns() | std::views::enumerate) {
    if (std::ranges::contains(table.key, name)) {
      const Column& column = table.column(name);
      pairs.push_back(
          column.equals(format_column_list({name}, "t"),
                        build_value_expression(static_cast<std::size_t>(index), column)));
    }
  }
  return all_of(pairs);
}

}  // namespace

std::optional<SqlError> try_in_savepoint(Session& session, const std::function<void()>& work) {
  session.run("SAVEPOINT attempt");
  try {
    work();
  } catch (const SqlError& error) {
    session.run("ROLLBACK TO attempt; RELEASE attempt");
    return error;
  }
  session.run("RELEASE attempt");
  return std::nullopt;
}

std::string build_update_rows_sql(const Table& table, const std::string& values_relation) {
  std::vector<std::string> assignments;
  for (const auto& [index, name] : table.stored_columns() | std::views::enumerate) {
    // A key is assigned too, because equal keys can have different texts.
    if (const Column& column = table.column(name); !column.identity_always) {
      assignments.push_back(
          fmt::format("{} = {}", quote_name(name),
                      build_value_expression(static_cast<std::size_t>(index), column)));
    }
  }
  return assignments.empty() ? ""
                             : fmt::format("UPDATE {} t SET {} FROM {} WHERE {}", table.relation(),
                                           join_with_commas(assignments), values_relation,
                                           build_given_key_join(table));
}

std::string build_upsert_sql(const Table& table, const Keys& rows) {
  return fmt::format(
      "{}; {} WHERE NOT EXISTS (SELECT FROM {} t WHERE {})",
      build_update_rows_sql(table, build_values_relation(rows, table.stored_columns().size())),
      build_insert_sql(table, rows), table.relation(), build_given_key_join(table));
}

Keys select_columns(const Keys& rows, const std::vector<std::string>& columns,
                    const std::vector<std::string>& selected) {
  Keys result(rows.size());
  for (const std::string& name : selected) {
    const auto index = static_cast<std::size_t>(std::ranges::find(columns, name) - columns.begin());
    for (std::size_t i = 0; i < rows.size(); ++i) {
      result[i].push_back(rows[i].at(index));
    }
  }
  return result;
}

Keys select_identities(const Table& table, const Keys& rows) {
  return select_columns(rows, table.stored_columns(), get_identity_columns(table));
}

std::vector<Keys> group_by_key(const Table& table, const Keys& rows) {
  std::map<Key, Keys> groups;
  for (const auto& [key, row] : std::views::zip(select_identities(table, rows), rows)) {
    groups[key].push_back(row);
  }
  return {std::from_range, groups | std::views::values | std::views::as_rvalue};
}

std::string build_other_tenant_test(const Scope& scope, const ClassifiedTable& table,
                                    std::string_view alias) {
  return all_of({"NOT " + scope.holds(table, alias),
                 build_owner_expression(scope.sharding_schema(), table, alias) + " IS NOT NULL"});
}

bool is_restricting(ReferentialAction action) {
  return action == ReferentialAction::no_action || action == ReferentialAction::restrict;
}

std::string describe_restriction(const Table& child, const ForeignKey& key) {
  return fmt::format("rows of {} refer to it by the foreign key {}", child.name.display(),
                     format_display_name(key.name));
}

}  // namespace pgreshard
