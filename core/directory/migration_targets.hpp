#pragma once

#include <map>
#include <string>

#include "core/directory/schema_migration.hpp"

namespace pgreshard {

// The targets on which the command of `migrate` was started, with no exit code recorded. The value
// is the ID of its transaction, if it has only one and that was observed.
using StartedTargets = std::map<std::string, std::string>;

StartedTargets load_started_targets(Directory& directory);

// store_schema_migration(), and `started_targets` in the same transaction.
void store_migration_with_targets(Directory& directory, const SchemaMigrationState& state,
                                  const StartedTargets& started_targets);

}  // namespace pgreshard
