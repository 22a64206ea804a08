#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/model/key_set.hpp"
#include "operations/install/merge/reference_merge.hpp"

// A row's version is the text of its table's stored columns.
namespace pgreshard {

// The values of `columns` in each of the versions `rows`.
Keys project_versions(const Table& table, const Keys& rows,
                      const std::vector<std::string>& columns);

// Holds if the row `t` is a reference row.
std::string build_reference_row_condition(const ReferenceMerge& merge,
                                          const ClassifiedTable& table);

// For each of `rows`, home's version of the reference row with the same identity, if it has one.
std::vector<std::optional<Key>> read_home_versions(const ReferenceMerge& merge,
                                                   const ClassifiedTable& table, const Keys& rows,
                                                   std::string_view row_lock = {});

// The jsonb in which pgreshard.reference_conflicts stores the version that starts at column `first`
// of a build_values_relation().
std::string build_version_json(const Table& table, std::size_t first);

}  // namespace pgreshard
