#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/postgres/connection/session.hpp"

// A spreadsheet evaluates a CSV cell that starts with =, +, -, @, a tab or a line break.
namespace pgreshard {

// For each column of `query`, whether its type is a number, also under a domain. Reads no row.
std::vector<bool> find_numeric_columns(Session& session, const std::string& query);

// `record` is one row of COPY's CSV output. Puts an apostrophe before each such cell, and quotes
// it, unless `is_numeric` marks its column. Every other byte stays. For a header, pass no column.
std::string escape_formulas(std::string_view record, const std::vector<bool>& is_numeric);

}  // namespace pgreshard
