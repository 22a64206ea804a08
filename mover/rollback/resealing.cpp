#include "mover/rollback/resealing.hpp"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <ranges>

#include "copier/decode/lost_commits.hpp"
#include "core/directory/moves/seals.hpp"
#include "core/postgres/replication/snapshot_holder.hpp"
#include "mover/replication/move_replicator.hpp"
#include "mover/replication/throttle.hpp"
#include "mover/verification/sealing.hpp"

namespace pgreshard {
namespace {

class Resealer {
 public:
  explicit Resealer(LeasedMove& leased_move)
      : leased_move_(leased_move),
        stream_config_(leased_move.get_stream_config()),
        config_(apply_throttle_overrides(leased_move.config(), leased_move.directory(),
                                         leased_move.record().id)),
        earlier_move_(load_move(leased_move.directory(), leased_move.record().reverses.value())),
        owner_(stream_config_.make_reader_pool(stream_config_.source)),
        old_shard_(stream_config_.make_reader_pool(stream_config_.destination)) {}

  void reseal(const Tenants& aborted) {
    // Cleanup has already accepted the others' copies.
    const Tenants tenants = intersect(aborted, earlier_move_.get_tenants_in(Stage::hold));
    if (tenants.empty()) {
      return;
    }
    take_over(old_shard_[0], stream_config_);
    if (const auto lost = find_lost_commits(stream_config_, owner_[0], old_shard_[0])) {
      CopyDiscrepancies causes;
      for (const TenantId& tenant : tenants) {
        causes[tenant] = lost->object + " " + lost->cause;
      }
      store_failed_seals(leased_move_.directory(), earlier_move_, causes);
      return;
    }
    const Tenants replicated = select_replicated(tenants);
    const bool is_sealed =
        try_at_sync_point(replicated, [&](const Scope& scope, const Compare& compare) {
          seal_if_proven(config_, leased_move_.directory(), earlier_move_, scope, old_shard_,
                         "it differs from its owner after reverse replication", compare);
        });
    if (const Tenants remaining = is_sealed ? subtract(tenants, replicated) : tenants;
        !remaining.empty()) {
      seal_without_stream(remaining);
    }
  }

  Tenants find_equal_copies(const Tenants& tenants) {
    const Tenants replicated = select_replicated(tenants);
    Tenants equal;
    try_at_sync_point(replicated, [&](const Scope& scope, const Compare& compare) {
      equal = subtract(replicated, {std::from_range, compare(scope.without_replicated_parents()) |
                                                         std::views::keys});
    });
    return equal;
  }

 private:
  using Compare = std::function<CopyDiscrepancies(const Scope&)>;

  [[nodiscard]] Tenants select_replicated(const Tenants& tenants) const {
    return intersect(tenants, leased_move_.record().select_tenants([](const TenantState& tenant) {
      return is_copying(tenant.stage) && tenant.has_completed(Stage::backfill);
    }));
  }

  // Brings the old copies to a sync point, and gives `work` a comparison with the owner as of then.
  // False if that needs a repair, which would overwrite a late write.
  bool try_at_sync_point(const Tenants& tenants,
                         const std::function<void(const Scope&, const Compare&)>& work) {
    if (tenants.empty()) {
      return false;
    }
    MoveReplicator replicator(leased_move_);
    try {
      replicator.open();
    } catch (const PreconditionError& error) {
      spdlog::warn("cannot replay to the old copy before comparing it: {}", error.what());
      return false;
    }
    if (replicator.get_stream().needs_repair()) {
      return false;
    }
    replicator.catch_up();
    // The scans may outlast the idle timeout of the session that exported the snapshot.
    const SnapshotHolder snapshot(stream_config_.source, stream_config_.session_options(),
                                  replicator.snapshot());
    replicator.get_stream().get_sync_points().release_snapshot();
    replicator.get_stream().disconnect();
    work(leased_move_.read_scope(old_shard_[0], tenants), [&](const Scope& scope) {
      auto found = find_unequal_copies(config_, scope, owner_, old_shard_, snapshot.get_name());
      // A table that was rewritten looks empty in an older snapshot.
      replicator.get_stream().get_sync_points().require_unchanged();
      return found;
    });
    return true;
  }

  void seal_without_stream(const Tenants& tenants) {
    const Scope everything = leased_move_.read_scope(old_shard_[0], tenants);
    const Tenants changed =
        find_broken_seals(config_, leased_move_.directory(), earlier_move_, everything, old_shard_);
    if (!changed.empty()) {
      seal_if_proven(config_, leased_move_.directory(), earlier_move_,
                     everything.with_tenants(changed), old_shard_,
                     "reverse replication ended while it needed repair, and either a missed change "
                     "or a write with triggers off makes it differ from its owner",
                     [&](const Scope& scope) { return find_unexplained_differences(scope); });
    }
  }

  // A copy whose reverse stream was prepared has had no seal. If that stream has applied nothing,
  // the copy is as it was at the cutover.
  CopyDiscrepancies find_unexplained_differences(const Scope& scope) {
    CopyDiscrepancies found = find_unequal_copies(config_, scope, owner_, old_shard_, "");
    const Tenants unsealed =
        subtract({std::from_range, found | std::views::keys},
                 find_sealed_tenants(leased_move_.directory(), earlier_move_.id));
    if (!unsealed.empty()) {
      const CopyDiscrepancies written =
          find_writes_since_cutover(config_, scope.with_tenants(unsealed), owner_, old_shard_);
      for (const TenantId& tenant : unsealed) {
        if (!written.contains(tenant)) {
          found.erase(tenant);
        }
      }
    }
    return found;
  }

  LeasedMove& leased_move_;
  StreamConfig stream_config_;
  Config config_;
  Move earlier_move_;
  SessionPool owner_;
  SessionPool old_shard_;
};

}  // namespace

void reseal_old_copies(LeasedMove& leased_move, const Tenants& tenants) {
  Resealer(leased_move).reseal(tenants);
}

Tenants find_equal_old_copies(LeasedMove& leased_move, const Tenants& tenants) {
  return Resealer(leased_move).find_equal_copies(tenants);
}

}  // namespace pgreshard
