#include "planner/differences/differences.hpp"

#include <ranges>

#include "planner/check_context.hpp"

namespace pgreshard {
namespace {

// Before it has the schema, a shard lacks extensions, which checks/extensions.cpp covers, and event
// triggers, whose functions come with the schema.
void check_new_shard(const InspectedShard& shard, std::vector<Difference> differences,
                     Findings& findings) {
  std::vector<Difference> copied;
  std::vector<Difference> remaining;
  for (Difference& difference : differences) {
    if (shard.empty() && difference.type == Difference::Type::missing &&
        (difference.kind == "extension" || difference.kind == "event-trigger")) {
      if (difference.kind == "event-trigger" && !difference.is_permitted) {
        findings.warning(difference.name + " on " + shard.name(), difference.description,
                         "after `pgreshard install`, `pgreshard check` prints its SQL");
      }
    } else {
      (is_copied_by_install(difference, shard.empty()) ? copied : remaining)
          .push_back(std::move(difference));
    }
  }
  findings.add(describe_differences(remaining));
  for (const Problem& problem : describe_differences(copied)) {
    findings.note(problem.object, problem.cause, "`pgreshard install` corrects it");
  }
}

void check_differences(const CheckContext& context, Findings& findings) {
  const InspectedShard& origin = context.origin();
  if (context.shards.size() < 2) {
    return;
  }
  if (context.phase == CheckPhase::move) {
    // A move that exists already compares its shards again before each cutover.
    if (context.read_rows && origin.installed && context.shards.back().installed) {
      findings.add(compare_move_shards(context.config, *context.sharding_schema, *origin.session,
                                       *context.shards.back().session));
    }
    return;
  }
  const auto read_facts = [&](const InspectedShard& shard) {
    return read_shard_facts(*shard.session, context.config, *context.sharding_schema,
                            shard.installed);
  };
  const ShardFacts expected = read_facts(origin);
  for (const InspectedShard& shard : context.shards | std::views::drop(1)) {
    std::vector<Difference> differences =
        find_differences(expected, read_facts(shard), context.config.accept);
    if (shard.installed && !shard.empty()) {
      findings.add(describe_differences(differences));
    } else {
      check_new_shard(shard, std::move(differences), findings);
    }
  }
}

const RegisterCheck kDifferences("differences", check_differences);

}  // namespace
}  // namespace pgreshard
