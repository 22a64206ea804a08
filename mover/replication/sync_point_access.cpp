#include "mover/replication/sync_point_access.hpp"

#include <fmt/format.h>

#include "copier/decode/lost_commits.hpp"
#include "mover/lease/migration_wait.hpp"
#include "mover/stages/abort.hpp"
#include "mover/stages/stages.hpp"

namespace pgreshard {

void run_with_sync_points(const Config& config, Directory& directory, MoveId move,
                          const Tenants& tenants, bool repair,
                          const std::function<void(Replicator&)>& work) {
  run_with_leased_move(
      config, directory, move, Lease::AcquireMode::preempt, [&](LeasedMove& leased_move) {
        recover_cutovers(leased_move);
        require_no_migration(leased_move.lease(), directory);
        if (leased_move.reserve_connections() == RunResult::yielded) {
          return RunResult::yielded;
        }
        run_abort_stage(leased_move);
        if (const Tenants ended = subtract(tenants, leased_move.record().get_copying_tenants());
            !ended.empty()) {
          throw RetryableError("move.concurrent", fmt::format("move {} no longer copies {}",
                                                              move.value, describe(ended)));
        }
        if (repair) {
          accept_lost_commits(leased_move.get_stream_config());
        }
        MoveReplicator replicator(leased_move);
        replicator.open();
        replicator.set_flipped_tenants(get_flipped_tenants(leased_move));
        if (repair) {
          replicator.get_stream().request_full_repair();
        }
        run_backfill_stage(leased_move, replicator);
        replicator.limit_scope(tenants);
        work(replicator);
        return RunResult::finished;
      });
}

}  // namespace pgreshard
