#pragma once

#include <optional>

#include "core/model/key_set.hpp"

namespace pgreshard {

// A condition that is implied by a join of `column` with the values at `position` of `rows`, and
// that lets the planner skip the other partitions. A join alone is planned for each of them, which
// takes seconds with thousands. Returns nullopt where the condition would not help.
std::optional<std::string> build_pruning_condition(const Table& table, const Column& column,
                                                   const Keys& rows, std::size_t position,
                                                   std::string_view alias);

}  // namespace pgreshard
