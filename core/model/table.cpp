#include "core/model/table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "core/util/sql_text.hpp"

namespace pgreshard {

std::string QualifiedName::quoted() const {
  return quote_name(schema) + "." + quote_name(name);
}

std::string QualifiedName::display() const {
  return schema == "public" ? format_display_name(name)
                            : format_display_name(schema) + "." + format_display_name(name);
}

std::string Column::equals(std::string_view left, std::string_view right) const {
  return operator_schema == "pg_catalog"
             ? fmt::format("{} = {}", left, right)
             : fmt::format("{} OPERATOR({}.=) {}", left, quote_name(operator_schema), right);
}

const Column* Table::find_column(std::string_view column) const {
  const auto found =
      std::ranges::find_if(columns, [&](const Column& each) { return each.name == column; });
  return found == columns.end() ? nullptr : &*found;
}

const Column& Table::column(std::string_view column) const {
  const Column* found = find_column(column);
  if (found == nullptr) {
    throw std::out_of_range(fmt::format("table {} has no column {}", name.display(), column));
  }
  return *found;
}

bool Table::has_index_starting_with(const std::vector<std::string>& names) const {
  return std::ranges::any_of(indexes, [&](const Index& index) {
    return index.valid && !index.partial && !index.on_partition &&
           std::ranges::contains(names, index.columns.front());
  });
}

bool Table::has_temporal_key() const {
  return std::ranges::any_of(
      indexes, [&](const Index& index) { return index.is_temporal() && index.columns == key; });
}

std::vector<std::string> Table::stored_columns() const {
  std::vector<std::string> names;
  for (const Column& each : columns) {
    if (!each.generated) {
      names.push_back(each.name);
    }
  }
  return names;
}

std::string Table::relation() const {
  return (partitioned ? "" : "ONLY ") + name.quoted();
}

std::string format_column_list(const std::vector<std::string>& columns, std::string_view alias) {
  std::vector<std::string> quoted;
  quoted.reserve(columns.size());
  for (const std::string& column : columns) {
    quoted.push_back(fmt::format("{}{}{}", alias, alias.empty() ? "" : ".", quote_name(column)));
  }
  return join_with_commas(quoted);
}

}  // namespace pgreshard
