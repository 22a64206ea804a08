#include "core/util/system/failpoint.hpp"
#include "mover/stages/stages.hpp"

namespace pgreshard {

void run_flip_stage(LeasedMove& move, MoveReplicator& replicator, const Tenants& tenants) {
  move.enter(tenants, Stage::flip);
  replicator.set_flipped_tenants(get_flipped_tenants(move));
  // The first sync point that takes less than max_lag routes the reads.
  while (replicator.catch_up() >= move.config().move.max_lag) {
  }
  hit_failpoint("flipped");
  move.complete(tenants);
}

Tenants get_flipped_tenants(const LeasedMove& move) {
  const bool has_soak = move.config().move.read_soak > Duration(0);
  return move.record().select_tenants([&](const TenantState& tenant) {
    return tenant.stage == Stage::flip || (tenant.stage == Stage::cutover && has_soak);
  });
}

}  // namespace pgreshard
