#pragma once

#include <string>
#include <string_view>

#include "core/model/table.hpp"

// Joins between a text column and an integer or uuid column, as in a polymorphic reference.
//
// A text joins an integer that prints as that text. It joins a uuid in lower or upper case, with
// all four hyphens or with none. Any other text joins nothing, and raises no error.
//
// Types are values of Column::base_type. A `value` is an SQL expression, and is evaluated
// repeatedly.
namespace pgreshard {

// Whether one type is text, and the other an integer or uuid.
bool needs_join_cast(std::string_view left_type, std::string_view right_type);

// `value` as the key that it spells, or NULL, if it is the text side of such a join. Otherwise
// `value` unchanged.
std::string build_join_key(const std::string& value, std::string_view type,
                           std::string_view other_type);

// Holds if `value`, of `column`, joins `other_value`. An index on either side can serve it.
std::string build_join_condition(const Column& column, const std::string& value,
                                 std::string_view other_type, const std::string& other_value);

// Holds if `value` is the text side of such a join and spells a key in a way that does not join,
// such as 007 or a uuid in braces.
std::string build_unsupported_spelling_condition(const std::string& value, std::string_view type,
                                                 std::string_view other_type);

}  // namespace pgreshard
