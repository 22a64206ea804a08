#pragma once

#include "core/directory/directory.hpp"
#include "core/util/errors.hpp"

namespace pgreshard {

// A problem for each shard that serves tenants or is part of a live move, but is not in the
// configuration, with the shard's name as its object. A retired shard stays in the directory, and
// is none.
Problems find_unlisted_shards(const Config& config, Directory& directory);

}  // namespace pgreshard
