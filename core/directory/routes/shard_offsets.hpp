#pragma once

#include <optional>

#include "core/directory/directory.hpp"
#include "core/sequences/sequence_targets.hpp"

namespace pgreshard {

// The stride and the offsets in `installation`, and for each other shard of `config` the offset
// that Directory::install will give it.
ShardOffsets get_shard_offsets(const Config& config,
                               const std::optional<Installation>& installation);

}  // namespace pgreshard
