#pragma once

#include <cstdint>
#include <string>

#include "core/util/errors.hpp"

namespace pgreshard {

// The format of a shard's `pgreshard` schema that this release writes.
inline constexpr int kShardFormat = 2;

Problem make_newer_format_problem(const std::string& shard, std::int64_t format);

}  // namespace pgreshard
