#pragma once

#include <string>

#include "core/directory/routes/routes.hpp"
#include "core/ownership/sharding_schema.hpp"
#include "core/postgres/connection/session.hpp"

// The cutover of a tenant that has no rows, and so needs no move.
namespace pgreshard {

// Throws PreconditionError (place.has-rows) if `tenant` has a row on `shard`.
void require_no_rows(Session& shard, const std::shared_ptr<const ShardingSchema>& sharding_schema,
                     const TenantId& tenant);

// Waits at most `timeout` for the transactions that are open on the shard of `route`. Throws as
// require_no_rows() does if the tenant has gained a row there.
void cut_over_empty_tenant(const Config& config, Directory& directory, const Route& route,
                           const std::string& destination, Duration timeout);

}  // namespace pgreshard
