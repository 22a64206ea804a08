#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/model/endpoint.hpp"
#include "planner/keys/key_spread.hpp"
#include "planner/keys/top_statements.hpp"

namespace pgreshard {

// What `keys` reports. docs/planning.md says how to read it.

struct KeyRequest {
  std::vector<std::string> columns;  // none: the likeliest
  int shards = 4;
  std::size_t statements = 0;
  std::int64_t sample_bytes = 0;          // for each key
  std::optional<Duration> sample_writes;  // takes a temporary slot; all else only reads
};

struct KeyReport {
  std::string column;
  KeySpread spread;
  std::optional<double> largest_write_share;
  std::vector<std::string> tables;  // that it covers
  std::vector<std::string> other_tables;
  std::size_t constraints = 0;                     // unique and exclusion, on the covered tables
  std::vector<std::string> per_shard_constraints;  // those that two shards together could break
  std::vector<std::optional<StatementFit>> statements;  // one for each top statement
};

struct KeyComparison {
  std::vector<KeyReport> keys;
  TopStatements top;
};

// Throws UsageError if a column does not exist, or if none is named and none is likely.
KeyComparison compare_keys(const Endpoint& database, const KeyRequest& request);

}  // namespace pgreshard
