#pragma once

#include <string>

#include "operations/query/fleet_query.hpp"
#include "operations/query/parser/read_query.hpp"

namespace pgreshard {

// One query, and where it runs. Home parses it, and merges the shards' rows.
struct QueryContext {
  const Config& config;
  Session& home;
  const ShardingSchema& sharding_schema;
  const ReadQuery& query;
  std::string begin;  // opens a snapshot, with the settings under which the user's SQL runs
};

}  // namespace pgreshard
