#include "core/ownership/fence_state.hpp"
#include "planner/check_context.hpp"
#include "planner/missing_objects.hpp"

namespace pgreshard {
namespace {

void check_fences(const CheckContext& context, Findings& findings) {
  for (const InspectedShard& shard : context.shards) {
    if (context.phase == CheckPhase::install || shard.empty() ||
        (!shard.installed && context.phase == CheckPhase::check)) {
      continue;
    }
    findings.add(find_missing_fences(*shard.session, *shard.classification.sharding_schema,
                                     shard.name() == context.config.default_home().name));
    // A move away from the shard, and a rollback, go on.
    if (context.phase == CheckPhase::check ||
        (context.read_rows && &shard != &context.origin() && !destination_has_copy(context))) {
      findings.add(find_unmerged_table_problems(*shard.session));
    }
  }
}

const RegisterCheck kFences("fences", check_fences);

}  // namespace
}  // namespace pgreshard
