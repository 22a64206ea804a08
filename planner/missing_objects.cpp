#include "planner/missing_objects.hpp"

#include <fmt/format.h>

#include "core/ownership/fence_state.hpp"
#include "planner/check_context.hpp"

namespace pgreshard {

Problems find_missing_fences(Session& shard, const ShardingSchema& sharding_schema, bool is_home) {
  std::vector<std::string> names;
  for (const ClassifiedTable* table : find_unfenced_tables(shard, sharding_schema, is_home)) {
    names.push_back(table->name.display());
  }
  if (names.empty()) {
    return {};
  }
  return {{"fences", fmt::format("{} on {}", format_name_sample(names), shard.name()),
           "the fence is missing, disabled or out of date, so a write could reach a shard that "
           "does not own the tenant",
           "run `pgreshard install`"}};
}

Problems find_missing_spacing(const MovingSequence& sequence, const std::string& shard) {
  if (sequence.record || sequence.has_rule(SequenceStrategy::keep)) {
    return {};
  }
  return {{"sequences.not-installed",
           fmt::format("the sequence {} on {}", sequence.name.display(), shard),
           "is newer than the last install, so two shards can draw the same values",
           "run `pgreshard install`"}};
}

}  // namespace pgreshard
