#include "planner/uncovered_rows.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "core/ownership/join_casts.hpp"
#include "core/ownership/scope.hpp"
#include "core/util/spelling.hpp"
#include "core/util/sql_text.hpp"
#include "planner/check_context.hpp"

namespace pgreshard {
namespace {

constexpr int kMaxReportedUncoveredRows = 1000;

// A condition on the row `t`, and the columns whose values a report shows.
struct UncoveredRowTest {
  std::vector<std::string> alternatives;
  std::vector<std::string> shown_columns;
};

// The line break ends a trailing SQL comment.
std::string build_is_true(const std::string& condition) {
  return fmt::format("({}\n) IS TRUE", condition);
}

bool contains_identifier(std::string text, std::string name) {
  for (std::string* words : {&text, &name}) {
    std::ranges::replace_if(
        *words,
        [](unsigned char code) {
          return code != '_' && (std::ispunct(code) != 0 || std::isspace(code) != 0);
        },
        ' ');
    *words = " " + to_lower_case(*words) + " ";
  }
  return text.contains(name);
}

// The row has values in the join columns of a path with a `where`, and no `where` selects it.
UncoveredRowTest build_uncovered_type_test(const ClassifiedTable& table) {
  std::vector<std::string> conditions;
  std::vector<std::string> references;
  UncoveredRowTest test;
  for (const OwnerPath& path : table.paths) {
    if (!path.condition.empty()) {
      conditions.push_back(build_is_true(path.condition));
      references.push_back(fmt::format("num_nulls({}) = 0", format_column_list(path.columns, "t")));
    }
  }
  if (!conditions.empty()) {
    test.alternatives = {all_of({"NOT " + any_of(conditions), any_of(references)})};
  }
  for (const Column& column : table.columns) {
    const auto is_named = [&](const OwnerPath& path) {
      return contains_identifier(path.condition, column.name);
    };
    if (std::ranges::any_of(table.paths, is_named)) {
      test.shown_columns.push_back(column.name);
    }
  }
  return test;
}

UncoveredRowTest build_spelling_test(const ShardingSchema& sharding_schema,
                                     const ClassifiedTable& table) {
  UncoveredRowTest test;
  for (const OwnerPath& path : table.paths) {
    for (std::size_t i = 0; i < path.columns.size(); ++i) {
      const Column& column = table.column(path.columns[i]);
      const std::string& parent_type =
          sharding_schema.tables.at(path.parent).column(path.parent_columns[i]).base_type;
      if (!needs_join_cast(column.base_type, parent_type)) {
        continue;
      }
      test.alternatives.push_back(
          all_of({build_is_true(path.condition.empty() ? "true" : path.condition),
                  build_unsupported_spelling_condition(format_column_list({column.name}, "t"),
                                                       column.base_type, parent_type)}));
      if (!std::ranges::contains(test.shown_columns, column.name)) {
        test.shown_columns.push_back(column.name);
      }
    }
  }
  return test;
}

// "(item_type)=(Invoice), (Refund)". Empty if `test` finds no row in the FROM item `rows`.
std::string find_uncovered_values(Session& shard, const ShardingSchema& sharding_schema,
                                  const ClassifiedTable& table, const std::string& rows,
                                  const UncoveredRowTest& test) {
  if (test.alternatives.empty()) {
    return {};
  }
  std::vector<std::string> values;
  // The CASE keeps the lookup of the owner from running for every row.
  for (const Row& row : shard.query(
           fmt::format("SELECT DISTINCT found FROM (SELECT ROW({})::text COLLATE \"C\" AS found "
                       "FROM {} t WHERE CASE WHEN {} AND NOT ({}) THEN {} IS NULL END LIMIT {}) "
                       "uncovered ORDER BY 1",
                       format_column_list(test.shown_columns, "t"), rows, any_of(test.alternatives),
                       build_is_true(table.ownerless_condition.empty() ? "false"
                                                                       : table.ownerless_condition),
                       build_owner_expression(sharding_schema, table, "t"),
                       kMaxReportedUncoveredRows),
           {})) {
    values.push_back(row.text(0));
  }
  std::vector<std::string> names;
  std::ranges::transform(test.shown_columns, std::back_inserter(names), format_display_name);
  return values.empty()
             ? ""
             : fmt::format("({})={}", join_with_commas(names), format_name_sample(values));
}

// `row_limit` is a value for LIMIT, or empty for all rows.
Problems search_uncovered_rows(Session& shard, const ShardingSchema& sharding_schema,
                               const std::string& row_limit) {
  Problems problems;
  for (const ClassifiedTable* table : sharding_schema.with_role(TableRole::tenant)) {
    const std::string rows = row_limit.empty() ? table->relation()
                                               : fmt::format("(SELECT * FROM {} LIMIT {})",
                                                             table->relation(), row_limit);
    const std::string object = fmt::format("{} on {}", table->name.display(), shard.name());
    const std::string types = find_uncovered_values(shard, sharding_schema, *table, rows,
                                                    build_uncovered_type_test(*table));
    if (!types.empty()) {
      problems.push_back(
          {"ownerless-rows.uncovered-type", object,
           fmt::format("no `where` of its via rule covers the rows with {}, so they would not move "
                       "with their tenant",
                       types),
           "add a path for them to the via rule and run `pgreshard install`; or, if they belong to "
           "no tenant, select them with `ownerless: CONDITION` beside `via`"});
    }
    const std::string spellings = find_uncovered_values(
        shard, sharding_schema, *table, rows, build_spelling_test(sharding_schema, *table));
    if (!spellings.empty()) {
      problems.push_back(
          {"ownerless-rows.key-spelling", object,
           fmt::format("the rows with {} spell a key in a way that does not join, so they would "
                       "not move with their tenant",
                       spellings),
           "store the keys as PostgreSQL prints them; or, if the rows belong to no tenant, select "
           "them with `ownerless: CONDITION` beside `via`"});
    }
  }
  return problems;
}

}  // namespace

Problems find_uncovered_rows(Session& shard, const ShardingSchema& sharding_schema) {
  return search_uncovered_rows(shard, sharding_schema, "");
}

Problems sample_uncovered_rows(Session& shard, const ShardingSchema& sharding_schema,
                               int row_count) {
  return search_uncovered_rows(shard, sharding_schema, std::to_string(row_count));
}

void refuse_uncovered_rows(const Endpoint& shard, const ShardingSchema& sharding_schema) {
  const auto has_undeclared_or_conditional_path = [](const ClassifiedTable& table) {
    return std::ranges::any_of(table.paths, [](const OwnerPath& path) {
      return !path.enforced || !path.condition.empty();
    });
  };
  if (std::ranges::any_of(sharding_schema.tables, has_undeclared_or_conditional_path)) {
    Session session(shard);
    refuse_on_errors(find_uncovered_rows(session, sharding_schema));
  }
}

}  // namespace pgreshard
