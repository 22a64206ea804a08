#include "core/util/bisect.hpp"
#include "mover/stages/stages.hpp"
#include "mover/verification/comparison.hpp"

namespace pgreshard {

Problems find_failing_tenants(const LeasedMove& move, const Tenants& tenants,
                              const std::function<Problems(const Tenants&)>& check) {
  Problems problems;
  bisect(tenants, [&](const Tenants& batch) {
    const Problems found = check(batch);
    if (!has_errors(found)) {
      return false;
    }
    if (batch.size() > 1 && !move.record().together) {
      return true;
    }
    for (const TenantId& tenant : batch) {
      for (const Problem& each : found) {
        problems.push_back({each.code, tenant.text, each.object + ": " + each.cause, each.remedy});
      }
    }
    return false;
  });
  return problems;
}

Problems run_verify_stage(LeasedMove& move, MoveReplicator& replicator, const Tenants& tenants) {
  return find_failing_tenants(move, tenants, [&](const Tenants& batch) {
    move.enter(batch, Stage::verify);
    replicator.limit_scope(batch);
    const Comparison result =
        compare_in_rounds(move.config(), move.directory(), {move.record().id, "stage"}, replicator);
    Problems problems = result.differences.problems(
        move.record().destination,
        "find what wrote to the copy, then run `pgreshard verify TENANT --repair` and resume");
    problems.append_range(result.violations);
    if (!has_errors(problems)) {
      move.complete(batch);
    }
    return problems;
  });
}

}  // namespace pgreshard
