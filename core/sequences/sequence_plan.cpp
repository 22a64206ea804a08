#include "core/sequences/sequence_plan.hpp"

#include <algorithm>
#include <cstdlib>
#include <map>

namespace pgreshard {
namespace {

// Spacing gives home the remainder 0, and a sequence otherwise keeps the remainder of its start.
bool has_spaced_values(const SequencePlan& plan) {
  const MovingSequence& home = plan.get_first();
  const std::int64_t step = home.settings.increment;
  return home.is_called && home.last_value % step == 0 &&
         (home.settings.start % step != 0 ||
          std::ranges::any_of(plan.copies, [&](const SequenceCopy& copy) {
            return copy.state.is_called && copy.state.last_value % step != 0;
          }));
}

// For a sequence with no record: format 1 wrote none, and uninstall drops them.
void infer_original_step(SequencePlan& plan, int stride) {
  const MovingSequence& home = plan.get_first();
  const std::int64_t quotient = home.settings.increment / stride;
  // Format 1 never multiplied a step that was already a multiple of the stride.
  if (home.settings.increment % stride != 0 || quotient % stride == 0) {
    return;
  }
  // A counter that cycles or is read modulo a number loses its remainder, but never had such a
  // step.
  const bool is_counter =
      home.cycles || std::ranges::any_of(home.readers, &SequenceReader::takes_remainder);
  const bool was_spaced = home.has_rule(SequenceStrategy::keep) && !is_counter
                              ? home.has_format1_step && has_spaced_values(plan)
                              : home.has_format1_step || has_spaced_values(plan);
  if (!was_spaced) {
    return;
  }
  // A client that allocates blocks calls nextval itself; a default or a function uses one value.
  const bool is_drawn_by_database =
      !home.readers.empty() ||
      std::ranges::contains(home.columns, SequenceColumn::Kind::direct, &SequenceColumn::kind);
  plan.original.increment = quotient;
  plan.has_ambiguous_step = std::abs(quotient) != 1 || !is_drawn_by_database;
}

void resolve_original_settings(SequencePlan& plan, int stride) {
  plan.original = plan.get_first().settings;
  const bool ascends = plan.original.increment > 0;
  for (const auto& [shard, state] : plan.copies) {
    if (state.has_range() &&
        (!plan.ranges || (ascends ? state.record->ranges->base > plan.ranges->base
                                  : state.record->ranges->base < plan.ranges->base))) {
      plan.ranges = state.record->ranges;
      plan.original = state.record->original;
    }
  }
  const auto& rules = plan.get_first().rules;
  const auto stated = std::ranges::find_if(
      rules, [](const SequenceRule& rule) { return rule.original_step.has_value(); });
  const auto recorded = std::ranges::find_if(
      plan.copies, [](const SequenceCopy& copy) { return copy.state.record.has_value(); });
  if (stated != rules.end()) {
    plan.original.increment = *stated->original_step;
  } else if (recorded != plan.copies.end()) {
    const MovingSequence& state = recorded->state;
    const bool was_migrated = state.settings.increment != state.record->increment;
    plan.original.increment = (was_migrated ? state.settings : state.record->original).increment;
  } else {
    infer_original_step(plan, stride);
  }
}

}  // namespace

SequenceRule SequencePlan::make_rule() const {
  const MovingSequence& first = get_first();
  const bool needs_schema = first.has_ambiguous_name || first.name.schema != "public";
  return {{{needs_schema ? first.name.schema : "", first.name.name}},
          strategy,
          has_ambiguous_step ? std::optional(original.increment) : std::nullopt};
}

std::vector<SequencePlan> plan_sequences(std::vector<ShardSequences> shards, int stride) {
  std::map<QualifiedName, SequencePlan> by_name;
  for (ShardSequences& shard : shards) {
    for (MovingSequence& sequence : shard.sequences) {
      SequencePlan& plan = by_name[sequence.name];
      plan.copies.push_back({shard.shard, std::move(sequence)});
    }
  }
  std::vector<SequencePlan> plans;
  plans.reserve(by_name.size());
  for (auto& [name, plan] : by_name) {
    resolve_original_settings(plan, stride);
    plan.advice = classify_sequence(plan.get_first(), plan.original.increment);
    if (const auto& rules = plan.get_first().rules; !rules.empty()) {
      plan.strategy = rules.front().strategy;
    } else if (plan.advice) {
      plan.strategy = plan.advice->strategy;
      plan.is_decided = false;
    }
    plans.push_back(std::move(plan));
  }
  return plans;
}

}  // namespace pgreshard
