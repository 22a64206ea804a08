#pragma once

#include "core/config/config.hpp"
#include "core/ownership/sharding_schema.hpp"
#include "core/postgres/connection/session.hpp"
#include "core/util/errors.hpp"

// Which problems make `install` refuse. The first install spaces sequences for good, so it requires
// a fleet in which a tenant can move. A later one must be able to repair fences and migrate
// formats.
namespace pgreshard {

enum class InstallKind {
  first,       // home is not installed
  new_shards,  // home is, and some other shard is not
  repair,      // every shard is
};

// The `check` command: check_fleet(), and on each empty shard the copy of home's schema, in a
// transaction that is rolled back.
Problems check_fleet_and_schema_copy(const Config& config);

// Throws PreconditionError with the errors that stop this kind of install, and logs the others.
// Returns the errors about cross-tenant references, which stop only the tenants that they concern:
// the caller refuses with them unless has_movable_tenants() holds on some shard.
Problems run_install_checks(const Config& config, InstallKind kind);

// Whether some of `tenants`, which are all of the shard's, can move without the rest. Tries a
// bounded number of groups, those with the fewest cross-tenant references first.
bool has_movable_tenants(Session& shard,
                         const std::shared_ptr<const ShardingSchema>& sharding_schema,
                         const Tenants& tenants);

}  // namespace pgreshard
