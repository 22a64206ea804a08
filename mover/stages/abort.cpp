#include "mover/stages/abort.hpp"

#include "copier/backfill/indexes.hpp"
#include "core/directory/verifications.hpp"
#include "cutover/fence/guards.hpp"
#include "cutover/fence/read_leases.hpp"
#include "mover/lease/migration_wait.hpp"
#include "mover/lease/retries.hpp"
#include "mover/rollback/resealing.hpp"
#include "mover/split/part_moves.hpp"
#include "mover/split/splitting.hpp"
#include "mover/stages/cleanup.hpp"
#include "mover/stages/stages.hpp"
#include "mover/wave/wave_stream.hpp"

namespace pgreshard {
namespace {

void wait_for_flipped_reads(LeasedMove& leased_move, const Tenants& tenants) {
  if (!tenants.empty()) {
    const StreamConfig stream_config = leased_move.get_stream_config();
    Session destination(stream_config.destination, stream_config.session_options());
    take_over(destination, stream_config);
    end_flipped_reads(destination, tenants);
  }
}

void remove_partial_copy(LeasedMove& leased_move, const Tenants& tenants) {
  const StreamConfig stream_config = leased_move.get_stream_config();
  SessionPool destination(stream_config.destination, stream_config.parallelism,
                          stream_config.session_options());
  // A tenant that is still `planned` has no rows there, and perhaps no guard.
  if (const Tenants started =
          subtract(tenants, leased_move.record().get_tenants_in(Stage::planned));
      !started.empty()) {
    delete_throttled(leased_move, stream_config, leased_move.read_scope(destination[0], started),
                     "abort");
  }
  mark_copies_deleted(destination[0], tenants);
  end_parent_replication(leased_move, tenants, stream_config.destination.name);
  restore_indexes(destination);
}

}  // namespace

void run_abort_stage(LeasedMove& leased_move) {
  const Move move = leased_move.record();
  const Tenants tenants = move.select_tenants(&TenantState::is_aborting);
  if (tenants.empty()) {
    return;
  }
  const Tenants verified = intersect(tenants, move.select_tenants([](const TenantState& tenant) {
    return tenant.stage >= Stage::verify && !tenant.is_reverse_replication;
  }));
  cancel_cutover(leased_move, verified);
  if (move.reverses) {
    require_no_migration(leased_move.lease(), leased_move.directory());
    reseal_old_copies(leased_move, tenants);
  }
  if (subtract(move.get_copying_tenants(), tenants).empty()) {
    drop_move_stream(leased_move);
  }
  wait_for_flipped_reads(leased_move, verified);
  if (move.reverses) {
    resume_parent_replication(leased_move, tenants);
  } else {
    remove_partial_copy(leased_move, tenants);
  }
  clear_verification_progress(leased_move.directory(), move.id);
  leased_move.enter(tenants, Stage::aborted);
}

void abort_tenants(const Config& config, Directory& directory, MoveId move,
                   const Tenants& tenants) {
  retry_on_transient_error([&] { request_abort(directory, move, tenants); });
  run_with_leased_move(
      config, directory, move, Lease::AcquireMode::preempt, [](LeasedMove& leased_move) {
        recover_cutovers(leased_move);
        if (std::ranges::any_of(leased_move.record().tenants, &TenantState::is_aborting) &&
            leased_move.reserve_connections() == RunResult::yielded) {
          return RunResult::yielded;
        }
        run_abort_stage(leased_move);
        drop_unused_stream(leased_move);
        return RunResult::finished;
      });
  merge_colocated_splits(config, directory, tenants);
}

}  // namespace pgreshard
