#pragma once

#include <string>
#include <vector>

#include "core/config/config.hpp"
#include "core/ownership/sharding_schema.hpp"
#include "core/postgres/connection/session.hpp"
#include "core/util/errors.hpp"
#include "cutover/schema_change.hpp"

// PostgreSQL rejects UPDATE and DELETE on a published table that has no replica identity.
namespace pgreshard {

// Makes each table's key its replica identity, in every partition that has none.
SchemaChanges plan_identity_changes(Session& shard, const ShardingSchema& sharding_schema);

// For a running stream, after a migration has replaced an identity index. If every error among
// `problems` concerns a replica identity, and plan_identity_changes() has changes for one of
// `shards`, this applies them and throws RestartRequired. Otherwise it does nothing.
void restore_replica_identities(const Config& config, const Problems& problems,
                                const std::vector<std::string>& shards);

}  // namespace pgreshard
