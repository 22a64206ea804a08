#pragma once

#include "core/config/config.hpp"
#include "core/postgres/connection/session.hpp"
#include "core/util/errors.hpp"

namespace pgreshard {

// What a schema change has left undone on one shard: tables with no rule, rules with no table,
// missing fences, and sequences that are not spaced. None for a shard that is not installed.
// Thread-safe. Takes two statements while the shard's catalog and the rules are as at the last
// call.
Problems find_schema_problems(Session& shard, const Config& config);

}  // namespace pgreshard
