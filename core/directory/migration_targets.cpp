#include "core/directory/migration_targets.hpp"

#include <nlohmann/json.hpp>

#include "core/directory/store.hpp"

namespace pgreshard {

StartedTargets load_started_targets(Directory& directory) {
  const pqxx::result rows = directory.store().query(
      "SELECT coalesce(state -> 'started_targets', '{}') FROM pgreshard.schema_migration");
  return nlohmann::json::parse(rows[0][0].c_str()).get<StartedTargets>();
}

void store_migration_with_targets(Directory& directory, const SchemaMigrationState& state,
                                  const StartedTargets& started_targets) {
  directory.store().transact([&] {
    store_schema_migration(directory, state);
    directory.store().query(
        "UPDATE pgreshard.schema_migration SET state = jsonb_set(state, '{started_targets}', $1)",
        nlohmann::json(started_targets).dump());
  });
}

}  // namespace pgreshard
