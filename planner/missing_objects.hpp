#pragma once

#include <string>

#include "core/ownership/sharding_schema.hpp"
#include "core/postgres/connection/session.hpp"
#include "core/sequences/sequences.hpp"
#include "core/util/errors.hpp"

// What `install` has yet to add after a schema change. Each function returns at most one error.
namespace pgreshard {

// `sharding_schema` must be this shard's.
Problems find_missing_fences(Session& shard, const ShardingSchema& sharding_schema, bool is_home);

Problems find_missing_spacing(const MovingSequence& sequence, const std::string& shard);

}  // namespace pgreshard
