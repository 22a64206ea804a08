#include "planner/check_context.hpp"
#include "planner/split/split_draft.hpp"

// A migration may add a constraint that a split would have been refused for. It stops no move,
// since a move is how the tenant is brought together.
namespace pgreshard {
namespace {

void check_splits(const CheckContext& context, Findings& findings) {
  if (context.phase == CheckPhase::move) {
    return;
  }
  for (const Split& split : context.sharding_schema->splits) {
    for (const Problem& found : find_broken_constraints(*context.origin().session, context.config,
                                                        *context.sharding_schema, split)) {
      findings.add(context.phase == CheckPhase::check ? Problem::Severity::error
                                                      : Problem::Severity::warning,
                   found.object, found.cause,
                   "drop it, or bring " + describe(Tenants{split.tenant}) +
                       " together with `pgreshard move`");
    }
  }
}

const RegisterCheck kSplits("splits", check_splits);

}  // namespace
}  // namespace pgreshard
