#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/directory/directory.hpp"
#include "core/ownership/sharding_schema.hpp"
#include "core/postgres/connection/session.hpp"

// One read-only query over the fleet, by the first applicable strategy (docs/query.md): unchanged
// on the one shard that has all its rows; in two steps; or over postgres_fdw views.
namespace pgreshard {

inline constexpr const char* kQueryLabel = "pgreshard query";

struct FleetQuery {
  const Config& config;
  Directory& directory;
  Session& home;
  const ShardingSchema& sharding_schema;  // home's, with the directory's finished splits
  std::string sql;
};

struct QueryExplanation {
  struct Step {
    std::string shard;
    std::string sql;
  };

  std::string way;  // "one shard", "two steps" or "views"
  std::vector<Step> steps;
};

// Gets the query that gives the answer, and the read-only transaction to run it in.
using AnswerReader = std::function<void(Session&, const std::string& sql)>;

// Both throw a UsageError for SQL that cannot be answered.
void run_query(const FleetQuery& request, const AnswerReader& read_answer);
QueryExplanation explain_query(const FleetQuery& request);

}  // namespace pgreshard
