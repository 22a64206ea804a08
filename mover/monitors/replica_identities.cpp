#include "mover/monitors/replica_identities.hpp"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "copier/stream_config.hpp"
#include "core/ownership/schema_reader.hpp"
#include "core/postgres/lock_timeout.hpp"
#include "mover/sql/missing_identities.hpp"

namespace pgreshard {

SchemaChanges plan_identity_changes(Session& shard, const ShardingSchema& sharding_schema) {
  nlohmann::json keys = nlohmann::json::array();
  for (const ClassifiedTable& table : sharding_schema.tables) {
    if (table.role == TableRole::tenant || table.role == TableRole::reference) {
      keys.push_back({{"root", table.oid}, {"key", table.key}});
    }
  }
  SchemaChanges changes;
  for (const Row row : shard.query(std::string(sql::missing_identities), {keys.dump()})) {
    changes.push_back(
        {fmt::format("give {} a replica identity", row.view(0)),
         "ACCESS EXCLUSIVE on the table, for a moment",
         fmt::format("ALTER TABLE {} REPLICA IDENTITY {}", row.view(0), row.view(1))});
  }
  return changes;
}

void restore_replica_identities(const Config& config, const Problems& problems,
                                const std::vector<std::string>& shards) {
  // Another error, such as a schema difference, may mean that the migration is still running.
  if (!has_errors(problems) || std::ranges::any_of(problems, [](const Problem& problem) {
        return problem.severity == Problem::Severity::error &&
               problem.get_check() != "replica-identity";
      })) {
    return;
  }
  std::size_t change_count = 0;
  for (const std::string& name : shards) {
    Session shard(config.shard(name));
    for (const SchemaChange& change :
         plan_identity_changes(shard, *read_sharding_schema(shard, config))) {
      run_with_lock_timeout(shard, change.what, [&] { shard.run(change.sql); });
      spdlog::info("on {}: {}", name, change.sql);
      ++change_count;
    }
  }
  if (change_count > 0) {
    throw RestartRequired(fmt::format("set {} missing replica identities", change_count));
  }
}

}  // namespace pgreshard
