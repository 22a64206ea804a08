#pragma once

#include <string>

#include "operations/query/parser/read_query.hpp"

namespace pgreshard {

// A SELECT that groups by a primary key may use the table's other columns. A view has no key, so
// this adds those columns to each such GROUP BY, which changes no result.
std::string add_dependent_group_columns(const ReadQuery& query);

}  // namespace pgreshard
