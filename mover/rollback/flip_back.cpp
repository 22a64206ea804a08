#include "mover/rollback/flip_back.hpp"

#include "mover/stages/stages.hpp"

namespace pgreshard {

void flip_back(const Config& config, MoveId move, const Tenants& named) {
  Directory directory(config);
  run_with_leased_move(
      config, directory, move, Lease::AcquireMode::preempt, [&](LeasedMove& leased_move) {
        recover_cutovers(leased_move);
        if (const Tenants moved = subtract(named, leased_move.record().get_copying_tenants());
            !moved.empty()) {
          throw PreconditionError(Problem{"flip.already-cut-over", describe(moved),
                                          "was cut over before its reads could return",
                                          "return it with `pgreshard rollback`"});
        }
        const Tenants tenants =
            leased_move.record().together ? leased_move.record().get_copying_tenants() : named;
        leased_move.set_goal(tenants, Stage::verify);
        cancel_cutover(leased_move, tenants);
        const Tenants verified =
            intersect(tenants, leased_move.record().select_tenants([](const TenantState& state) {
              return state.stage > Stage::verify;
            }));
        leased_move.enter(verified, Stage::verify);
        leased_move.complete(verified);
        return RunResult::finished;
      });
}

}  // namespace pgreshard
