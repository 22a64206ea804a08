#pragma once

#include <string>
#include <vector>

#include "core/ownership/sharding_schema.hpp"

namespace pgreshard {

// Columns by which a database might be partitioned, and the tables that each would cover.

// The columns that are in a foreign key or are named like one, those of the most tables first.
std::vector<std::string> find_candidate_keys(const std::vector<Table>& tables, std::size_t most);

// The sharding schema if `column` were the tenant, with its values as text. It covers the tables
// that have the column, those that it references, and those that reach one of them through foreign
// keys that cannot be NULL. All others are local. Throws UsageError if no table has the column.
ShardingSchema build_schema_for_key(const std::vector<Table>& tables, const std::string& column);

}  // namespace pgreshard
