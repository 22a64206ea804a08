#include "core/model/partition_pruning.hpp"

#include <fmt/format.h>

#include <set>

#include "core/util/sql_text.hpp"

namespace pgreshard {

std::optional<std::string> build_pruning_condition(const Table& table, const Column& column,
                                                   const Keys& rows, std::size_t position,
                                                   std::string_view alias) {
  constexpr std::size_t kMinPartitions = 16;
  // The planner may then scan `rows` for each row that it finds, which is quadratic.
  constexpr std::size_t kMaxRows = 2000;
  if (table.leaves.size() < kMinPartitions || rows.size() > kMaxRows ||
      !std::ranges::contains(table.key, column.name) || column.operator_schema != "pg_catalog" ||
      column.base_type.ends_with(']')) {
    return std::nullopt;
  }
  std::set<std::string> values;
  for (const Key& row : rows) {
    if (const std::optional<std::string>& value = row[position]) {
      values.insert(*value);
    }
  }
  // A literal, because pruning at plan time cannot evaluate a cast from text that is only stable.
  return fmt::format("{} = ANY ({}::{}[])", format_column_list({column.name}, alias),
                     quote_literal(format_array({std::from_range, values})), column.base_type);
}

}  // namespace pgreshard
