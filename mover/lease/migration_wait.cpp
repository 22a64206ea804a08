#include "mover/lease/migration_wait.hpp"

#include "copier/stream_config.hpp"
#include "core/directory/schema_migration.hpp"
#include "mover/lease/lease_loop.hpp"

namespace pgreshard {

void wait_for_migration(const Lease& lease, Progress& progress) {
  constexpr Duration kMaxPollInterval{100};
  const RunResult result = run_follow_loop(lease, kMaxPollInterval, [&] {
    progress.wait("`pgreshard migrate` has not finished");
    return lease.is_migration_pending() ? StepResult::idle : StepResult::finished;
  });
  if (result == RunResult::finished) {
    throw RestartRequired("the schema migration has ended");
  }
}

void require_no_migration(const Lease& lease, Directory& directory) {
  if (lease.is_migration_pending()) {
    throw_migration_pending(directory);
  }
}

}  // namespace pgreshard
