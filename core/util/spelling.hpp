#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Names as people type them.
namespace pgreshard {

std::string to_lower_case(std::string_view text);  // of ASCII letters, as SQL folds a name

// The parts of a dotted name, read as SQL would read them. Returns nullopt if it is not one.
std::optional<std::vector<std::string>> parse_sql_name(std::string_view text);

// The candidate that the fewest edits, whatever the case, turn `typed` into. Empty if there is
// none.
std::string find_nearest_name(std::string_view typed, const std::vector<std::string>& candidates);

// Text as a YAML scalar that reads back the same, also inside braces. Quoted only if it must be.
std::string format_yaml_scalar(const std::string& text);

}  // namespace pgreshard
