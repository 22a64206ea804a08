#pragma once

#include <vector>

#include "planner/init/write_counters.hpp"

// Tables with no path to a tenant, at which tenants' rows point. Such a table is either shared and
// seldom written, like countries, or written by tenants and not shared, like addresses.
namespace pgreshard {

struct Referrer {
  const Table* table = nullptr;
  const ForeignKey* key = nullptr;
};

// The rule that gives a row to the tenant of the row that points at it by `referrer`.
ViaRule make_reverse_via_rule(const Referrer& referrer);

// Returns `via` all the `referrers`, `reference`, or an undecided rule. Each of `referrers` must be
// a tenant table in `sharding_schema`. Reads a bounded sample of each.
DraftedRule draft_referenced_table(Session& session, const ShardingSchema& sharding_schema,
                                   const WriteCounters& counters, const Table& table,
                                   const std::vector<Referrer>& referrers);

}  // namespace pgreshard
