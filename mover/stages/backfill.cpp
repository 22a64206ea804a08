#include "copier/backfill/indexes.hpp"
#include "core/directory/verifications.hpp"
#include "core/util/system/failpoint.hpp"
#include "cutover/fence/read_leases.hpp"
#include "mover/shared/shared_rows.hpp"
#include "mover/split/part_moves.hpp"
#include "mover/stages/stages.hpp"

namespace pgreshard {
namespace {

// The copy is no longer known to be complete, so it may neither serve reads nor be cut over.
void return_to_backfill(LeasedMove& move, MoveReplicator& replicator) {
  const Tenants advanced = move.record().select_tenants([](const TenantState& tenant) {
    return is_copying(tenant.stage) && tenant.stage > Stage::backfill;
  });
  if (!advanced.empty()) {
    replicator.cutover_protocol().cancel_cutover(advanced);
    replicator.set_flipped_tenants({});
    end_flipped_reads(replicator.get_stream().get_sync_points().destination(), advanced);
  }
  clear_verification_progress(move.directory(), move.record().id);
  move.enter(advanced, Stage::backfill);
}

void finish_backfill(LeasedMove& move, MoveReplicator& replicator) {
  ReplicationStream& stream = replicator.get_stream();
  move.progress().advance("building indexes", 0);
  // This runs on another thread, while move.record() may be replaced.
  replicator.run_disconnected([&, record = move.record()] {
    restore_indexes(stream.destination(), [&](double fraction) {
      move.progress().advance("building indexes", fraction);
    });
    hit_failpoint("indexes-built");
    replicate_parents_for_buckets(move.config(), record, *replicator.sharding_schema(),
                                  stream.scope().tenants());
    analyze_copied_tables(stream.destination(), stream.scope(), stream.state());
  });
  catch_up_reference_rows(move.config(), replicator.sharding_schema(), move.record().destination);
  stream.copy_all_referenced_rows();
  // A table that was rewritten after the last snapshot looked empty to it.
  stream.get_sync_points().require_unchanged();
}

}  // namespace

void run_backfill_stage(LeasedMove& move, MoveReplicator& replicator) {
  ReplicationStream& stream = replicator.get_stream();
  if (stream.needs_repair() || stream.backfill().complete()) {
    replicator.leave_shared_scan();
  }
  if (stream.needs_repair() || !stream.backfill().complete()) {
    return_to_backfill(move, replicator);
  }
  if (stream.needs_repair()) {
    replicator.repair_pending_tables();
  }
  const Tenants unfinished = move.record().select_tenants(
      [](const TenantState& tenant) { return !tenant.has_completed(Stage::backfill); });
  if (unfinished.empty()) {
    return;
  }
  if (!stream.backfill().complete()) {
    drop_secondary_indexes(stream.destination()[0], stream.get_stream_config(), stream.scope(),
                           stream.state());
    hit_failpoint("indexes-dropped");
  }
  replicator.copy_missing_chunks();
  finish_backfill(move, replicator);
  move.complete(unfinished);
}

}  // namespace pgreshard
