#pragma once

#include <string>
#include <vector>

#include "core/ownership/fence_state.hpp"

// The definitions of a fence's triggers.
namespace pgreshard {

struct Fence {
  const ShardingSchema& sharding_schema;
  const ClassifiedTable& table;
  FenceKind kind;
  std::string signature;

  // Whether the row triggers call a function that is generated for this table.
  [[nodiscard]] bool has_joined_function() const;
  [[nodiscard]] std::string get_joined_function_name() const {
    return "pgreshard.fence_" + signature;
  }
};

// One CREATE OR REPLACE TRIGGER for each event, on the table's root.
std::vector<std::string> build_row_triggers(const Fence& fence);

// `relation` is the table or one of its partitions, as SQL.
std::string build_statement_trigger(const Fence& fence, const std::string& relation);

}  // namespace pgreshard
