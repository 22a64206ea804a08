#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/ownership/sharding_schema.hpp"
#include "core/util/units.hpp"

namespace pgreshard {

// The checks that a new move has just passed, so that its first run need not repeat them.
struct PassedPreflight {
  static constexpr Duration kLifetime{10'000};

  std::shared_ptr<const ShardingSchema> sharding_schema;
  std::vector<std::string> shape_fingerprints;  // of the source and the destination, from before
  Deadline expiry;
};

}  // namespace pgreshard
