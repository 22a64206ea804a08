#pragma once

#include <string>
#include <vector>

#include "tests/support/database.hpp"

namespace pgreshard::test {

/// The rows of `table` (written as in SQL, with no alias) that match `where`, sorted, as text that
/// depends on neither settings nor column order. Take it before a change to compare after it.
std::vector<std::string> read_table_contents(const Database& database, const std::string& table,
                                             const std::string& where = "true");

/// Fails the test unless, in each of `tables`, both databases hold the same rows under `where`,
/// and at least one.
void require_same_rows(const Database& left, const Database& right,
                       const std::vector<std::string>& tables, const std::string& where = "true");

/// Fails the test, naming a few differing rows, unless both sorted lists are equal and not empty.
void require_same(const std::vector<std::string>& left, const std::vector<std::string>& right);

/// The schema and all rows, by pg_dump, and the slots: equal twice if nothing was written between.
/// Excludes the history's entries, since a command that changes nothing else still gets one.
std::string dump(const Database& database);

}  // namespace pgreshard::test
