#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/config/config.hpp"
#include "core/ownership/sharding_schema.hpp"
#include "core/postgres/connection/session.hpp"
#include "core/util/errors.hpp"

// Read-only checks. Each function lists every problem that it finds, and connects for itself.
namespace pgreshard {

// Everything, over all shards: the `check` command.
Problems check_fleet(const Config& config);

// What install needs. A shard that has no tables yet is no problem.
Problems check_install(const Config& config);

// Only how the shards' schemas differ. Throws if a shard cannot be read.
Problems check_schemas(const Config& config);

// What any stream from this shard needs. Throws if it cannot be read.
Problems check_source(const Config& config, const std::string& shard);

// Whether the role may set session_replication_role. Tries it, because managed services grant the
// right through roles of their own.
bool can_disable_triggers(Session& session);

struct MoveFindings {
  Problems problems;
  bool together = false;  // some of the tenants reference each other's rows
  std::shared_ptr<const ShardingSchema> sharding_schema;  // the source's
  std::shared_ptr<const ShardingSchema> destination_schema;
  std::vector<std::string> catalog_versions;  // of the source and the destination
};

// What a move needs. `read_rows` adds the checks that read the tenants' data. A rollback goes
// without the tables that exclude_uncovered_tables() describes. If given, `read_catalog_version` is
// called for each installed shard before its catalog is read.
MoveFindings check_move(const Config& config, const std::string& source,
                        const std::string& destination, const Tenants& tenants, bool read_rows,
                        bool is_rollback = false,
                        std::function<std::string(Session&)> read_catalog_version = {});

}  // namespace pgreshard
