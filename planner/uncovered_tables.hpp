#pragma once

#include <vector>

#include "planner/check_context.hpp"

namespace pgreshard {

// For a stream that must go on while the rules lag behind the schema. Removes from `shards`, whose
// first is the source, what classify_covered_tables() leaves out, and the unfenced tables that the
// source lacks. Returns an error for each table with no rule whose rows on the source are linked to
// tenants' rows by a foreign key: the stream would leave them behind.
Problems exclude_uncovered_tables(std::vector<InspectedShard>& shards,
                                  const TenancyConfig& tenancy);

}  // namespace pgreshard
