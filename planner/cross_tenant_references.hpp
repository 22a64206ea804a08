#pragma once

#include "core/ownership/scope.hpp"
#include "core/postgres/connection/session.hpp"
#include "core/util/errors.hpp"

// Finds rows that connect two tenants: by a foreign key, or because both own them. Reads nothing
// where the schema excludes that. Precondition: the ShardingSchema was read from the same session's
// database.
namespace pgreshard {

struct CrossTenantReferences {
  Problems problems;          // with counts and sample keys
  bool within_scope = false;  // some of the scope's tenants reference each other
};

// All references between the scope's tenants and rows outside the scope, in both directions.
CrossTenantReferences find_cross_tenant_references(Session& session, const Scope& scope);

// The pairs of tenants that reference each other: in a sample of each table, or all that involve
// the scope.
std::vector<Tenants> sample_referencing_pairs(Session& session,
                                              const ShardingSchema& sharding_schema);
std::vector<Tenants> find_referencing_pairs(Session& session, const Scope& scope);

// References between any tenants, in a sample of each table. On an installed shard, partial and old
// copies are excluded.
Problems sample_cross_tenant_references(Session& session, const ShardingSchema& sharding_schema,
                                        bool installed);

}  // namespace pgreshard
