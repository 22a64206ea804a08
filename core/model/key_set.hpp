#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/model/table.hpp"

namespace pgreshard {

// The values of some columns of one row, as PostgreSQL prints them.
using Key = std::vector<std::optional<std::string>>;
using Keys = std::vector<Key>;

// The columns that tell a table's rows apart: its key, or else all that it stores.
std::vector<std::string> get_identity_columns(const Table& table);

// Rows of values as a FROM item. It has a column `given_position`, which counts from 1, and
// build_value_expression() reads the others.
std::string build_values_relation(const Keys& rows, std::size_t width);
std::string build_value_expression(std::size_t position, const Column& column);
// The same FROM item, from one text[] expression for each column, such as format_column_array()
// gives.
std::string build_arrays_relation(const std::vector<std::string>& arrays);
std::string format_column_array(const Keys& rows, std::size_t position);

// A condition that holds for the rows whose `columns` equal one of `values`. NULL equals nothing.
std::string build_values_condition(const Table& table, const std::vector<std::string>& columns,
                                   const Keys& values, std::string_view alias);

// A condition that holds for the rows with these values in get_identity_columns(). In a table with
// no key, that is every duplicate of them, NULLs and types without equality included.
std::string build_identity_condition(const Table& table, const Keys& keys, std::string_view alias);

// For messages: "(tenant_id, id)=(42, 7)".
std::string describe(const std::vector<std::string>& columns, const Key& key);

}  // namespace pgreshard
