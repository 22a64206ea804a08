#pragma once

#include <memory>

#include "core/config/config.hpp"
#include "core/ownership/sharding_schema.hpp"
#include "core/postgres/connection/session.hpp"

namespace pgreshard {

// Applies the configuration to the session's catalog. Throws PreconditionError that lists every
// table whose rule does not fit. Leaves out what classify_covered_tables() does.
std::shared_ptr<const ShardingSchema> read_sharding_schema(Session& session, const Config& config);

// The same with these splits, in place of those that the shard has on record.
std::shared_ptr<const ShardingSchema> read_sharding_schema(Session& session, const Config& config,
                                                           const Splits& splits);

// Sorted by tenant. None before install.
Splits read_splits(Session& shard);

// Tenants as an operator typed them, in the form that PostgreSQL prints ("042" is 42), sorted and
// without repeats. Throws UsageError for one that is not a value of the tenant type.
Tenants canonicalize_tenants(Session& session, const std::string& tenant_type,
                             const std::vector<std::string>& typed);

}  // namespace pgreshard
