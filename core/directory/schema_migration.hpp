#pragma once

#include <set>
#include <string>
#include <thread>

#include "core/directory/directory.hpp"
#include "core/util/errors.hpp"

// What the directory stores about `pgreshard migrate`. A target is a shard or the mirror.
namespace pgreshard {

struct SchemaMigrationState {
  std::int64_t run_epoch = 0;  // the fencing token of the latest run
  std::string command_hash;    // of the arguments; empty if the last run had no problem
  std::string input_hash;      // of the files that they name
  std::set<std::string> completed_targets;
  // Targets that receive no shared rows until the command has succeeded there.
  std::set<std::string> deferred_targets;
  bool is_prepared = false;            // the seals are checked, and each shard's tables recorded
  bool has_changes = false;            // the command has committed something on some target
  bool alters_fenced_columns = false;  // so the fences must not depend on columns
  std::string mirror_write_counts;     // JSON, from before the command ran there
  // The hashes of the commands that have ever written a ledger, and so skip what is applied.
  std::set<std::string> idempotent_commands;
};

SchemaMigrationState load_schema_migration(Directory& directory);
// Throws RetryableError if a run with a higher `run_epoch` has stored its state.
void store_schema_migration(Directory& directory, const SchemaMigrationState& state);

// Excludes a second `migrate`. The server releases it 15 s after its holder freezes or is cut off.
class SchemaMigrationLock {
 public:
  // Throws RetryableError if another process has it.
  explicit SchemaMigrationLock(const Config& config);

 private:
  Directory directory_;
  std::jthread heartbeat_;
};
// Whether a process has that lock.
bool is_schema_migration_running(Directory& directory);

// Stops the token of every lease, and sets Lease::is_migration_pending() until resume_moves().
// Returns once no older lease is left. The suspension outlasts this process.
void suspend_moves(Directory& directory);
void resume_moves(Directory& directory);
bool are_moves_suspended(Directory& directory);

// For work that cannot run while moves are suspended. Retryable only while `migrate` runs.
[[noreturn]] void throw_migration_pending(Directory& directory);

// An error if moves are suspended and no `migrate` runs.
Problems find_unfinished_migration(Directory& directory);

}  // namespace pgreshard
