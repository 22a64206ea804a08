#pragma once

#include <functional>
#include <mutex>
#include <optional>

#include "core/postgres/connection/session.hpp"
#include "operations/migrate/command_analysis.hpp"
#include "operations/migrate/migration_command.hpp"
#include "operations/migrate/migration_progress.hpp"

namespace pgreshard {

// Runs the command of a migration on one target at a time for each thread, and stores the progress.
// Precondition: the caller has the SchemaMigrationLock, and the moves are suspended.
class TargetRunner {
 public:
  TargetRunner(const Config& config, Directory& directory, const MigrateRequest& request,
               std::optional<Endpoint> mirror);

  [[nodiscard]] MigrationProgress get_state();
  // Stores the changed state.
  void update_state(const std::function<void(MigrationProgress&)>& change);

  // Throws RetryableError if another run has begun while this process was frozen or cut off.
  void require_latest_run();

  // Each returns how the command failed; an empty string if it succeeded.
  std::string run_on_shard(const ShardConfig& shard);
  std::string run_on_mirror(const Endpoint& mirror);

 private:
  CommandResult run_command(const Endpoint& target, const std::string& shown_name, Session& session,
                            const std::string& token, const std::function<void()>& poll);
  CommandResult run_with_token(const ShardConfig& shard, Session& session);
  bool remove_own_obstacle(Session& shard, const CommandResult& result,
                           bool had_independent_fences);
  void defer_pending_targets(const std::string& origin);
  void record_completion(const std::string& target);

  const Config& config_;
  Directory& directory_;
  CommandLine command_;
  CommandKind command_kind_;
  Environment environment_;
  std::optional<Endpoint> mirror_;
  std::mutex mutex_;  // for directory_ and the members below
  MigrationProgress state_;
  std::set<std::string> unpublished_shards_;
};

// The value of PGRESHARD_SHARD for the mirror, and its name in the output.
inline constexpr const char* kMirrorTargetName = "(mirror)";

}  // namespace pgreshard
