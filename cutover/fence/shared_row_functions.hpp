#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/ownership/shared/shared_row_set.hpp"
#include "core/postgres/connection/session.hpp"

// The functions of the triggers in cutover/fence/shared_row_triggers.hpp.
namespace pgreshard {

struct TriggerEnvironment {
  std::string search_path;
  std::string client_encoding;  // in which a stream expects the text of a logical message
};
TriggerEnvironment read_trigger_environment(Session& shard);

struct TriggerFunction {
  std::string name;        // qualified, with a hash of the definition
  std::string definition;  // SQL that creates it, unless it exists
};

// For a `table` that is in each of `sets`.
TriggerFunction build_log_function(const TriggerEnvironment& environment,
                                   const std::vector<SharedRowSet>& sets,
                                   const ClassifiedTable& table);

// Returns nullopt if no tenant table has a foreign key to `table`.
std::optional<TriggerFunction> build_hide_function(const TriggerEnvironment& environment,
                                                   const ShardingSchema& sharding_schema,
                                                   const ClassifiedTable& table);

}  // namespace pgreshard
