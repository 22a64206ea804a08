#pragma once

#include <map>
#include <vector>

#include "mover/replication/move_replicator.hpp"
#include "mover/shared/reference_barrier.hpp"

namespace pgreshard {

// Schedules the cutover attempts of a move's tenants. Each tenant has a pause of its own, unless
// the move is `together`. A failed attempt is repeated after a delay, and blocks no other tenant.
class CutoverStage {
 public:
  // A tenant whose before_cutover hook fails, or whose rows have gained a cross-tenant reference,
  // returns to `verify` and is added to `problems`, with its id as the object.
  CutoverStage(LeasedMove& move, MoveReplicator& replicator, Problems& problems)
      : move_(move),
        replicator_(replicator),
        problems_(problems),
        reference_barrier_(move.config(), move.directory(), replicator.sharding_schema(),
                           move.record().source, move.record().destination) {}

  // Arms `tenants` and makes the attempts that are due. Returns whether any tenant entered `hold`.
  bool run(const Tenants& tenants);

  // Reopens the guards that are still armed.
  void disarm();

 private:
  struct Attempts {
    int failure_count = 0;
    Deadline next_attempt;
  };

  void refuse_shard_differences();
  void arm(const Tenants& tenants);
  Tenants exclude_cross_tenant_references(const Tenants& tenants);
  void monitor_cross_tenant_references();
  void return_to_verify(const Tenants& tenants);
  [[nodiscard]] Tenants get_armed_tenants() const;
  [[nodiscard]] std::vector<Tenants> get_due_groups(const Tenants& tenants) const;
  bool is_ready_for_pause();
  bool run_before_cutover_hook(const Tenants& group);
  void catch_up_until_stable();
  // Returns the length of the pause in ms if `group` was cut over.
  std::optional<double> attempt_cutover(const Tenants& group);

  LeasedMove& move_;
  MoveReplicator& replicator_;
  Problems& problems_;
  ReferenceBarrier reference_barrier_;
  std::map<TenantId, Attempts> armed_;
  bool has_prepared_reverse_ = false;  // or has decided not to, since the last cutover
  Deadline next_shard_comparison_;
};

}  // namespace pgreshard
