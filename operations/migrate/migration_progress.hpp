#pragma once

#include <map>

#include "core/directory/migration_targets.hpp"
#include "core/postgres/connection/session.hpp"
#include "operations/migrate/migrate.hpp"

// The stored progress of `migrate`, and on which targets a later run must repeat the command.
namespace pgreshard {

// Adds what no other command reads.
struct MigrationProgress : SchemaMigrationState {
  StartedTargets started_targets;
  std::string ledger_key;  // this command's entry in `idempotent_commands`; not stored
};

// The progress with which `request` starts. `targets` has each target by its name in the output.
// Throws PreconditionError if the command may or may not have to run on one, and `request` does not
// say which.
MigrationProgress plan_migration_progress(const Config& config, Directory& directory,
                                          const MigrateRequest& request,
                                          const std::map<std::string, Endpoint>& targets);

// The xid8 of the open transaction of the command's session on `target`; empty if it has none.
std::string find_command_transaction(Session& target);

// Returns false if the command still has a session on `target` after a few seconds.
bool wait_for_command_sessions(Session& target);

}  // namespace pgreshard
