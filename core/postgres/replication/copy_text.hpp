#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace pgreshard {

// The fields of a line of COPY's text format. NULL is empty, as psql shows it.
std::vector<std::string> parse_copy_fields(std::string_view line);

}  // namespace pgreshard
