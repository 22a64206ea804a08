#pragma once

#include <memory>
#include <optional>

#include "cutover/protocol/cutover_protocol.hpp"
#include "mover/lease/leased_move.hpp"
#include "mover/replication/passed_preflight.hpp"
#include "mover/replication/replicator.hpp"

namespace pgreshard {

// Replicates all tenants of a leased move that are being copied. Each catch_up() also renews the
// read lease of the flipped tenants.
class MoveReplicator : public Replicator {
 public:
  explicit MoveReplicator(LeasedMove& leased_move)
      : Replicator(leased_move.config(), leased_move.record().id, leased_move.progress()),
        leased_move_(leased_move) {}

  // Must be called first. Runs the move's checks unless `passed` still holds, which may throw a
  // PreconditionError; creates the slot if necessary; and moves the `planned` tenants to
  // `backfill`.
  void open(const PassedPreflight& passed = {});

  CutoverProtocol& cutover_protocol();
  // Frees its connections, once no tenant is being copied.
  void close_cutover_protocol() { cutover_protocol_.reset(); }
  [[nodiscard]] const std::shared_ptr<const ShardingSchema>& sharding_schema() const {
    return sharding_schema_;
  }

  using Replicator::copy_missing_chunks;
  using Replicator::leave_shared_scan;
  using Replicator::repair_pending_tables;
  using Replicator::run_disconnected;

  Duration catch_up() override;
  [[nodiscard]] bool is_idle() override { return flipped_.empty() && Replicator::is_idle(); }
  void apply_final_sync_point(Deadline deadline);

  // From the next sync point on, the reads of exactly these tenants go to the destination.
  void set_flipped_tenants(Tenants tenants) {
    flipped_ = std::move(tenants);
    next_flip_renewal_ = {};
  }
  void release(const Tenants& tenants);

  // Limits scope() to some of the tenants.
  void limit_scope(const Tenants& tenants) {
    limited_scope_ = get_stream().scope().with_tenants(tenants);
  }

  [[nodiscard]] const Scope& scope() const override {
    return limited_scope_ ? *limited_scope_ : Replicator::scope();
  }
  [[nodiscard]] Duration get_round_length() const override;

 private:
  void apply_until(ReplayOptions options) override;

  LeasedMove& leased_move_;
  std::shared_ptr<const ShardingSchema> sharding_schema_;
  std::unique_ptr<CutoverProtocol> cutover_protocol_;
  std::optional<Scope> limited_scope_;
  Tenants flipped_;
  bool may_have_flipped_reads_ = false;
  Deadline next_flip_renewal_;
};

}  // namespace pgreshard
