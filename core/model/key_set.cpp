#include "core/model/key_set.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/model/partition_pruning.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

// Without a key, a condition on any indexed column avoids converting every row of the tenant to
// text.
std::vector<std::string> index_hints(const Table& table, const Keys& rows, std::string_view alias) {
  const std::vector<std::string> columns = table.stored_columns();
  std::vector<std::string> hints;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const auto leads = [&](const Index& index) {
      return index.columns.front() == columns[i] && index.definition.contains(" USING btree ");
    };
    if (std::ranges::any_of(table.indexes, leads) &&
        std::ranges::all_of(rows, [&](const Key& row) { return row[i].has_value(); })) {
      Keys values;
      std::ranges::transform(rows, std::back_inserter(values),
                             [&](const Key& row) { return Key{row[i]}; });
      hints.push_back(build_values_condition(table, {columns[i]}, values, alias));
    }
  }
  return hints;
}

}  // namespace

std::vector<std::string> get_identity_columns(const Table& table) {
  return table.key.empty() ? table.stored_columns() : table.key;
}

std::string format_column_array(const Keys& rows, std::size_t position) {
  std::string text = "{";
  for (const Key& row : rows) {
    text += text.size() == 1 ? "" : ",";
    if (const auto& value = row[position]) {
      append_array_element(text, *value);
    } else {
      text += "NULL";
    }
  }
  return quote_literal(text + "}") + "::text[]";
}

std::string build_values_relation(const Keys& rows, std::size_t width) {
  std::vector<std::string> arrays;
  arrays.reserve(width);
  for (std::size_t i = 0; i < width; ++i) {
    arrays.push_back(format_column_array(rows, i));
  }
  return build_arrays_relation(arrays);
}

std::string build_arrays_relation(const std::vector<std::string>& arrays) {
  std::vector<std::string> calls;
  std::vector<std::string> names;
  for (const std::string& array : arrays) {
    calls.push_back(fmt::format("unnest({})", array));
    names.push_back(fmt::format("given_{}", names.size()));
  }
  return fmt::format("ROWS FROM ({}) WITH ORDINALITY given({}, given_position)",
                     join_with_commas(calls), join_with_commas(names));
}

std::string build_value_expression(std::size_t position, const Column& column) {
  // A stored value may violate its domain's CHECK, so a cast to the domain could fail.
  return fmt::format("given.given_{}::{}", position,
                     column.base_type.empty() ? column.type : column.base_type);
}

std::string build_values_condition(const Table& table, const std::vector<std::string>& columns,
                                   const Keys& values, std::string_view alias) {
  std::vector<std::string> pairs;
  std::vector<std::string> tests;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const Column& column = table.column(columns[i]);
    pairs.push_back(
        column.equals(format_column_list({column.name}, alias), build_value_expression(i, column)));
    if (auto pruning = build_pruning_condition(table, column, values, i, alias)) {
      tests.push_back(std::move(*pruning));
    }
  }
  tests.push_back(fmt::format("EXISTS (SELECT FROM {} WHERE {})",
                              build_values_relation(values, columns.size()), all_of(pairs)));
  return all_of(tests);
}

std::string build_identity_condition(const Table& table, const Keys& keys, std::string_view alias) {
  if (!table.key.empty()) {
    return build_values_condition(table, table.key, keys, alias);
  }
  const std::vector<std::string> columns = table.stored_columns();
  if (columns.empty()) {
    return keys.empty() ? "false" : "true";
  }
  std::vector<std::string> typed;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    typed.push_back(build_value_expression(i, table.column(columns[i])));
  }
  std::vector<std::string> tests = index_hints(table, keys, alias);
  tests.push_back(fmt::format("ROW({})::text IN (SELECT ROW({})::text FROM {})",
                              format_column_list(columns, alias), join_with_commas(typed),
                              build_values_relation(keys, columns.size())));
  return all_of(tests);
}

std::string describe(const std::vector<std::string>& columns, const Key& key) {
  std::vector<std::string> names;
  std::vector<std::string> values;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    names.push_back(format_display_name(columns[i]));
    values.push_back(key.at(i).value_or("NULL"));
  }
  return fmt::format("({})=({})", join_with_commas(names), join_with_commas(values));
}

}  // namespace pgreshard
