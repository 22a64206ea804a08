#pragma once

#include "core/config/config.hpp"
#include "core/postgres/connection/session.hpp"
#include "operations/install/steps.hpp"
#include "planner/differences/facts.hpp"

namespace pgreshard {

// Runs on `shard`, which is installed and has the schema, the statements for those of its
// differences from `home` that is_copied_by_install() selects. Logs a warning for each that
// remains.
void copy_differences(const Config& config, const ShardingSchema& sharding_schema,
                      const ShardFacts& home, Session& shard, Steps& steps);

// Rows of `seed` tables and of extensions' configuration tables arrive with home's ids. Advances
// their sequences on `shard` past those, so that the next migration can record itself.
void advance_copied_sequences(const ShardingSchema& sharding_schema, Session& shard, Steps& steps);

}  // namespace pgreshard
