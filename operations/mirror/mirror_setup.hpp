#pragma once

#include <string>

#include "core/directory/mirror.hpp"
#include "core/model/action.hpp"
#include "core/ownership/sharding_schema.hpp"
#include "core/postgres/connection/session.hpp"
#include "operations/install/steps.hpp"

// Making a database the fleet's mirror, and ending that.
namespace pgreshard {

// The database at `url`, or else the one that is recorded. Throws UsageError if there is neither.
Endpoint resolve_mirror_endpoint(Directory& directory, const std::string& url = {});

// Gives an empty database the schema, and records a feed for each shard. Idempotent.
Actions set_up_mirror(const Config& config, Directory& directory, const Endpoint& mirror,
                      bool dry_run);

// Refuses any other database than the mirror with this id.
void require_mirror(Session& database, const std::string& id);
// Refuses a mirror that lacks a table or a column of the shard's sharding schema. It may have more.
void require_same_columns(Session& mirror, const ShardingSchema& sharding_schema,
                          const std::string& shard);

// Drops the slots and publications of all feeds, or of `only_shard`. Does not connect to the
// mirror, which keeps its rows. A process that runs those feeds stops them.
void stop_mirror(const Config& config, Directory& directory, Steps& steps,
                 const std::string& only_shard = {});

}  // namespace pgreshard
