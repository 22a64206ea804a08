#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/ownership/sharding_schema.hpp"

namespace pgreshard {

// The column by whose values a table is cut into ranges: the first one of its key that is not the
// tenant. One column, because PostgreSQL does not end an index scan at a bound on several.
// Null if the table cannot be cut.
const Column* find_range_column(const ClassifiedTable& table);

// From `low` up to but not including `high`; an absent bound is unbounded. Text sorts differently
// between servers, so a range selects the same rows on two servers only if their collations agree.
struct KeyRange {
  std::optional<std::string> low;
  std::optional<std::string> high;

  [[nodiscard]] std::string condition(const ClassifiedTable& table, std::string_view alias) const;
};

// Ascending bounds that cut all possible values into bounds.size() + 1 chunks.
struct KeyChunks {
  std::vector<std::string> bounds;
  std::int64_t estimated_rows = 0;

  [[nodiscard]] std::size_t size() const { return bounds.size() + 1; }
  // The chunks from `first` up to but not including `end`, as one range.
  [[nodiscard]] KeyRange range(std::size_t first, std::size_t end) const;
};

}  // namespace pgreshard
