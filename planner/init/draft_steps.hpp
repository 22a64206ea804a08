#pragma once

#include <set>
#include <string>

#include "planner/init/draft.hpp"
#include "planner/init/write_counters.hpp"

// The steps of draft_tenancy(), in order. Each adds to the draft.
namespace pgreshard {

// The tenant table, the usual name of the tenant column, and the tables that have it.
void draft_tenant(const Catalog& catalog, const std::string& tenant_table,
                  const std::string& tenant_column, Draft& draft);

// The other tables that belong to tenants, suggestions for those that may, and the tables that
// tenants' rows point at.
void draft_owned_tables(Session& session, const Catalog& catalog, const WriteCounters& counters,
                        Draft& draft);

// All that are left: reference, local, seed or undecided.
void draft_global_tables(const Catalog& catalog, const WriteCounters& counters, Draft& draft);

// Gives each DraftedRule::pending_branches to `via` or to `ownerless`, or leaves the rule
// undecided.
void complete_polymorphic_rules(const Catalog& catalog, Draft& draft);

// Makes the tenant table a reference table if a constraint needs that and nothing prevents it.
void draft_shared_tenant_table(Session& session, const Catalog& catalog,
                               const WriteCounters& counters, Draft& draft);

// Marks as undecided each table whose rows stay, and that has a foreign key to rows that move.
void withdraw_conflicting_rules(const Catalog& catalog, Draft& draft);

// A `nulls` rule for each table that has rows whose tenant column is NULL.
void draft_null_tenants(Session& session, const ShardingSchema& sharding_schema, Draft& draft);

// accept.unique_per_shard. An undecided sequence fills `undecided_columns`, such as "orders.id".
void draft_unique_constraints(Session& session, const ShardingSchema& sharding_schema,
                              const std::set<std::string>& undecided_columns, Draft& draft);

}  // namespace pgreshard
