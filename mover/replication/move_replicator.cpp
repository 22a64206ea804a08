#include "mover/replication/move_replicator.hpp"

#include "core/postgres/replication/slot.hpp"
#include "cutover/fence/guards.hpp"
#include "cutover/fence/read_leases.hpp"
#include "mover/monitors/replica_identities.hpp"
#include "mover/split/part_moves.hpp"
#include "mover/stages/cleanup.hpp"
#include "mover/verification/sealing.hpp"
#include "mover/wave/wave_stream.hpp"
#include "planner/preflight.hpp"

namespace pgreshard {

void MoveReplicator::open(const PassedPreflight& passed) {
  if (leased_move_.get_shared_source().subscriber == nullptr) {
    take_own_slot(leased_move_);
  }
  const StreamConfig stream_config = leased_move_.get_stream_config();
  const Move move = leased_move_.record();
  const Tenants tenants = move.get_copying_tenants();
  leased_move_.progress().advance("starting");
  auto sync_points = std::make_unique<SyncPointFactory>(stream_config);
  leased_move_.mark_connected();
  if (stream_config.slot != stream_config.stream) {
    drop_slot(sync_points->source(), stream_config.stream);  // a copy that a crash left unrecorded
  }
  const Config& config = leased_move_.config();
  sharding_schema_ = leased_move_.get_schema_cache().refresh_schema(sync_points->source(), [&] {
    if (Clock::now() < passed.expiry &&
        passed.shape_fingerprints ==
            std::vector{read_shape_fingerprint(sync_points->source()),
                        read_shape_fingerprint(sync_points->destination())}) {
      return passed.sharding_schema;
    }
    const MoveFindings findings = check_move(config, move.source, move.destination, tenants, false,
                                             move.reverses.has_value());
    restore_replica_identities(config, findings.problems, {move.source, move.destination});
    refuse_on_errors(findings.problems);
    return findings.sharding_schema;
  });
  if (move.reverses) {
    // An owner that has lost the cutover may also lack writes that only the old copy has.
    Directory& directory = leased_move_.directory();
    refuse_for_tenants(
        directory, move.id,
        check_owners(config, directory, load_move(directory, *move.reverses), tenants));
  }
  begin_part_copies(leased_move_, *sharding_schema_, sync_points->destination());
  if (const Tenants planned = move.get_tenants_in(Stage::planned);
      !planned.empty() && !move.reverses) {
    expect_tenants(sync_points->destination(), planned, move.source, Epoch{});
  }
  const ReplicationStream::Events events{
      [this] {
        record_stream(leased_move_.directory(), leased_move_.lease().get_fencing_token(), true);
      },
      [&](const std::string& reason) { leased_move_.progress().wait(reason); },
      {},
      [&] { return take_own_slot(leased_move_); },
      [&] { leave_wave(leased_move_); }};
  set_stream(std::make_unique<ReplicationStream>(stream_config, Scope(sharding_schema_, tenants),
                                                 std::move(sync_points), events,
                                                 leased_move_.get_shared_source()));
  get_stream().open(move.reverses.has_value());
  may_have_flipped_reads_ = std::ranges::any_of(
      move.tenants, [](const TenantState& tenant) { return tenant.stage >= Stage::verify; });
  leased_move_.reload();
  leased_move_.enter(move.get_tenants_in(Stage::planned), Stage::backfill);
}

CutoverProtocol& MoveReplicator::cutover_protocol() {
  if (!cutover_protocol_) {
    cutover_protocol_ = std::make_unique<CutoverProtocol>(
        leased_move_.config(), leased_move_.directory(), sharding_schema_,
        leased_move_.record().source, leased_move_.record().destination,
        get_stream().get_stream_config().session_options());
  }
  return *cutover_protocol_;
}

Duration MoveReplicator::catch_up() {
  Session& destination = get_stream().get_sync_points().destination();
  const bool is_renewal_due = !flipped_.empty() && Clock::now() >= next_flip_renewal_;
  // Before the sync point, so that a process which is suspended afterwards grants an expired lease.
  const std::string start =
      is_renewal_due ? destination.run("SELECT clock_timestamp()").front().text(0) : "";
  const Duration lag = Replicator::catch_up();
  const Duration max_lag = leased_move_.config().move.max_lag;
  // A refused cutover returns a tenant to `verify`, and its reads to the source.
  std::erase_if(flipped_, [&](const TenantId& tenant) {
    return leased_move_.record().find(tenant)->stage < Stage::flip;
  });
  if (is_renewal_due && !flipped_.empty() && lag < max_lag) {
    may_have_flipped_reads_ = true;
    grant_read_leases(destination, flipped_, leased_move_.lease().get_fencing_token(), start,
                      max_lag);
    cutover_protocol().flip_reads(flipped_, max_lag - lag);
    next_flip_renewal_ = Clock::now() + max_lag / 10;
  }
  return lag;
}

void MoveReplicator::apply_final_sync_point(Deadline deadline) {
  apply_until({.atomic = true, .deadline = deadline});
}

void MoveReplicator::apply_until(ReplayOptions options) {
  // If the owner is lost, an old copy takes over in its current state, which must be consistent.
  options.atomic =
      options.atomic || !flipped_.empty() || leased_move_.record().reverses.has_value();
  // A read that was pinned during an earlier flip must still see only whole transactions.
  if (!options.atomic && may_have_flipped_reads_) {
    may_have_flipped_reads_ = try_end_flipped_reads(get_stream().get_sync_points().destination(),
                                                    get_stream().scope().tenants())
                                  .has_value();
    options.atomic = may_have_flipped_reads_;
  }
  Replicator::apply_until(std::move(options));
}

void MoveReplicator::release(const Tenants& tenants) {
  get_stream().release(tenants);
  flipped_ = subtract(flipped_, tenants);
}

Duration MoveReplicator::get_round_length() const {
  const Duration usual = Replicator::get_round_length();
  return flipped_.empty() ? usual : std::min(usual, leased_move_.config().move.max_lag / 4);
}

}  // namespace pgreshard
