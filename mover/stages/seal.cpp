#include "core/directory/moves/seals.hpp"
#include "core/postgres/replication/snapshot_holder.hpp"
#include "core/util/system/failpoint.hpp"
#include "core/util/system/interrupt.hpp"
#include "mover/rollback/prepared_reverse.hpp"
#include "mover/stages/stages.hpp"
#include "mover/verification/sealing.hpp"
#include "mover/wave/wave_stream.hpp"

namespace pgreshard {
namespace {

// `snapshot` is that of the latest sync point. It is a tenant's own last one only if no other
// tenant's attempt has followed; otherwise a late write may precede it, and only the owner can
// tell.
void seal_after_cutover(LeasedMove& move, const Tenants& tenants, const std::string& snapshot) {
  const Move& record = move.record();
  const StreamConfig stream_config = move.get_stream_config();
  SessionPool old_shard = stream_config.make_reader_pool(stream_config.source);
  const Scope scope = move.read_scope(old_shard[0], tenants);
  if (!snapshot.empty() && (record.together || tenants.size() == 1) &&
      record.get_tenants_in(Stage::cutover).empty()) {
    seal_old_copy(move.config(), move.directory(), record, scope, old_shard, snapshot);
    return;
  }
  SessionPool owner = stream_config.make_reader_pool(stream_config.destination);
  const Config config = apply_throttle_overrides(move.config(), move.directory(), record.id);
  seal_if_proven(config, move.directory(), record, scope, old_shard,
                 "it was changed after the cutover", [&](const Scope& sealed_rows) {
                   return find_writes_since_cutover(config, sealed_rows, owner, old_shard);
                 });
}

// Seals on another thread, while this one keeps replaying for the move's other tenants. If replay
// fails, the seal still finishes.
void seal_while_replaying(LeasedMove& move, MoveReplicator& replicator) {
  const StreamConfig stream_config = move.get_stream_config();
  const SnapshotHolder snapshot(stream_config.source, stream_config.session_options(),
                                replicator.snapshot());
  replicator.get_stream().get_sync_points().release_snapshot();
  Directory directory(move.config());
  LeasedMove sealed_move = move.clone(directory);
  std::future<void> sealing =
      start_task([&] { seal_old_copies(sealed_move, snapshot.get_name()); });
  while (move.record().has_stream &&
         sealing.wait_for(replicator.get_round_length() / 10) != std::future_status::ready) {
    replicator.catch_up();
    replicator.get_stream().get_sync_points().release_snapshot();
  }
  sealing.get();
  move.reload();
}

}  // namespace

void seal_old_copies(LeasedMove& move, const std::string& snapshot) {
  const Tenants tenants = move.record().select_tenants(&TenantState::needs_seal);
  if (tenants.empty()) {
    return;
  }
  if (const std::optional<MoveId> reversed = move.record().reverses) {
    delete_seals(move.directory(), *reversed, tenants);
  }
  const Tenants unsealed =
      subtract(tenants, find_sealed_tenants(move.directory(), move.record().id));
  if (!unsealed.empty()) {
    move.progress().advance("sealing the old copy");
    seal_after_cutover(move, unsealed, snapshot);
    hit_failpoint("sealed");
  }
  run_cutover_hook(move, move.config().hooks.after_cutover, tenants);
  move.complete(tenants);
}

void run_seal_stage(LeasedMove& move, MoveReplicator* replicator) {
  // An unread slot would retain WAL for as long as the seal takes.
  if (replicator != nullptr && move.record().get_copying_tenants().empty()) {
    replicator->get_stream().disconnect();
    replicator->close_cutover_protocol();
  }
  start_prepared_reverse_replication(move);
  drop_unused_stream(move);
  if (replicator != nullptr && !replicator->snapshot().empty() &&
      std::ranges::any_of(move.record().tenants, &TenantState::needs_seal)) {
    seal_while_replaying(move, *replicator);
  } else {
    seal_old_copies(move);
  }
}

}  // namespace pgreshard
