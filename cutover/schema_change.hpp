#pragma once

#include <string>
#include <vector>

namespace pgreshard {

// A change to one object of a shard, worked out beforehand so that --dry-run can show it.
struct SchemaChange {
  std::string what;  // "add the fence to orders"
  std::string locks;
  std::string sql;
};
using SchemaChanges = std::vector<SchemaChange>;

}  // namespace pgreshard
