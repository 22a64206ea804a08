#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/directory/moves/moves.hpp"
#include "core/util/errors.hpp"
#include "operations/reference/shared_row_status.hpp"

// What `status --check` reports.
namespace pgreshard {

// The connection error of each shard that has one, by the shard's name.
using ShardErrors = std::map<std::string, std::string>;

// What the shards themselves say.
struct FleetProbe {
  ShardErrors shard_errors;
  SharedRowStatus shared_rows;
  Problems schema_problems;
};

// Connects to all shards concurrently. Can take as long as their connect_timeout.
FleetProbe probe_shards(const Config& config);

// The problems that need the operator. Reads only the directory.
Problems check_health(Directory& directory, const std::vector<Move>& moves,
                      const FleetProbe& probe);

}  // namespace pgreshard
