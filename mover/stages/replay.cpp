#include "mover/stages/stages.hpp"

namespace pgreshard {

void run_replay_stage(LeasedMove& move, MoveReplicator& replicator, const Tenants& tenants) {
  const Tenants unfinished =
      intersect(tenants, move.record().select_tenants([](const TenantState& tenant) {
        return tenant.needs_stage(Stage::replay);
      }));
  move.enter(unfinished, Stage::replay);
  move.progress().advance("replaying");
  replicator.catch_up();
  move.complete(unfinished);
}

}  // namespace pgreshard
