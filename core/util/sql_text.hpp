#pragma once

#include <string>
#include <string_view>
#include <vector>

// Turns names and values into SQL that means the same under any session settings.
namespace pgreshard {

std::string quote_name(std::string_view name);
std::string quote_literal(std::string_view value);

// The text of an array, such as {"a","b"}, to pass as a parameter or to quote_literal().
std::string format_array(const std::vector<std::string>& values);
void append_array_element(std::string& array, std::string_view value);

// A name as written in SQL: quoted only if it is not a plain lower-case word.
std::string format_display_name(std::string_view name);

// Conditions joined by AND or by OR, in parentheses. None gives true and false respectively.
std::string all_of(const std::vector<std::string>& conditions);
std::string any_of(const std::vector<std::string>& conditions);

std::string join_with_commas(const std::vector<std::string>& items);

}  // namespace pgreshard
