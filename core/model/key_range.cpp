#include "core/model/key_range.hpp"

#include <fmt/format.h>

#include "core/util/sql_text.hpp"

namespace pgreshard {

const Column* find_range_column(const ClassifiedTable& table) {
  for (const std::string& name : table.key) {
    if (name != table.tenant_column || table.key.size() == 1) {
      return &table.column(name);
    }
  }
  return nullptr;
}

std::string KeyRange::condition(const ClassifiedTable& table, std::string_view alias) const {
  std::vector<std::string> tests;
  const auto add = [&](std::string_view comparison, const std::optional<std::string>& bound) {
    if (bound) {
      const Column& column = *find_range_column(table);
      tests.push_back(fmt::format(
          "{} OPERATOR({}.{}) {}::{}", format_column_list({column.name}, alias),
          quote_name(column.operator_schema), comparison, quote_literal(*bound), column.base_type));
    }
  };
  add(">=", low);
  add("<", high);
  return all_of(tests);
}

KeyRange KeyChunks::range(std::size_t first, std::size_t end) const {
  KeyRange result;
  if (first > 0) {
    result.low = bounds.at(first - 1);
  }
  if (end < size()) {
    result.high = bounds.at(end - 1);
  }
  return result;
}

}  // namespace pgreshard
