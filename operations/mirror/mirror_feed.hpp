#pragma once

#include <optional>

#include "core/directory/mirror.hpp"
#include "core/directory/moves/lease.hpp"
#include "core/ownership/shard_ownership.hpp"
#include "mover/replication/replicator.hpp"
#include "operations/mirror/mirror_sources.hpp"

namespace pgreshard {

struct FeedPlan {
  const Config& config;
  Endpoint mirror;
  std::string mirror_id;
  MoveId move;
  std::string shard;
};

// The copy of one shard's tenants on the mirror. At each sync point it reads the shard's guards in
// the sync point's own snapshot, and gives up the tenants that have left before it fetches any row.
// So it never reads an old copy, and cannot take a cleanup for a deletion.
//
// A tenant that arrives is taken over as it stands if the two feeds have between them replayed each
// of its writes once. Otherwise it is compared with the shard, and repaired.
class MirrorFeed : public Replicator {
 public:
  MirrorFeed(const FeedPlan& plan, Directory& directory, const Lease& lease, Progress& progress);

  // Must be called first. Creates the slot if necessary. Throws PreconditionError if the shard or
  // the mirror fails its checks.
  void open();

  // Returns once it has all the tenants that the shard owns, complete and as of a new sync point.
  void synchronize();
  // Also repairs each arriving tenant that no other feed follows.
  void apply_next_sync_point();
  void repair_everything();

  [[nodiscard]] const Lease& lease() const { return lease_; }

 private:
  // What the last sync point showed.
  struct LastSyncPoint {
    std::shared_ptr<const ShardOwnership> claims;
    Epoch highest_epoch;  // that the mirror followed before the sync point was taken
  };

  void apply_until(ReplayOptions options) override;
  void on_sync_point(ReplayOptions& options);
  bool read_new_claims();
  void process_departures(bool may_hand_over);
  void take_over_arrivals();
  bool acquire_and_repair_arrivals();
  void update_scope();
  void repair_arrivals(Tenants tenants);
  [[nodiscard]] TenantEpochs find_unfollowed_tenants() const;
  [[nodiscard]] Tenants list_known_tenants() const;
  [[nodiscard]] Scope build_scope() const;

  const FeedPlan& plan_;
  Directory& directory_;
  const Lease& lease_;
  Progress& progress_;
  std::shared_ptr<const ShardingSchema> sharding_schema_;
  std::optional<FeedSources> sources_;
  std::shared_ptr<const ShardOwnership> claims_;
  std::string claims_digest_;
  std::optional<LastSyncPoint> last_sync_point_;
  TenantEpochs leaving_;  // to be cut over once the sync point is reached
  TenantEpochs arriving_;
  Deadline eviction_ = kNoDeadline;
  Deadline next_record_;
};

}  // namespace pgreshard
