#include "cutover/sequences/sequence_changes.hpp"

#include <fmt/format.h>

#include <cstdlib>

#include "cutover/sql/record_sequence.hpp"

namespace pgreshard {
namespace {

std::optional<std::string> to_parameter(std::optional<std::int64_t> value) {
  return value.transform([](std::int64_t number) { return std::to_string(number); });
}

std::string describe_sequence_change(const SequencePlan& plan, const SequenceTarget& target) {
  const std::string name = plan.get_first().name.display();
  const SequenceSettings& settings = target.settings;
  if (target.is_current) {
    return fmt::format("record the settings of sequence {}", name);
  }
  if (plan.strategy == SequenceStrategy::space) {
    return fmt::format("space sequence {} by {}", name, settings.increment);
  }
  if (plan.strategy == SequenceStrategy::keep) {
    return fmt::format("restore sequence {} to the step {}", name, settings.increment);
  }
  return fmt::format("give sequence {} the range from {} to {}, in steps of {}", name,
                     target.beyond + settings.increment,
                     (settings.increment > 0 ? settings.maximum : settings.minimum).value_or(0),
                     settings.increment);
}

}  // namespace

std::optional<SequenceChange> get_sequence_change(const SequencePlan& plan,
                                                  const SequenceCopy& copy,
                                                  const ShardOffsets& offsets) {
  const SequenceTarget target = get_sequence_target(plan, copy, offsets);
  const std::optional<SequenceRecord>& stored = copy.state.record;
  SequenceRecord record{.strategy = plan.strategy,
                        .increment = target.settings.increment,
                        .original = plan.original,
                        .previous_value = stored ? stored->previous_value : copy.state.last_value};
  if (plan.strategy == SequenceStrategy::range) {
    record.ranges = plan.ranges;
    record.range_count = static_cast<int>(offsets.by_shard.size());
  }
  if (target.is_current && (plan.strategy == SequenceStrategy::keep || stored == record)) {
    return std::nullopt;
  }
  return SequenceChange{describe_sequence_change(plan, target), copy.state.name, target, record};
}

SequenceRecord apply_sequence_change(Session& shard, const SequenceChange& change) {
  SequenceRecord record = change.record;
  const SequenceSettings& original = record.original;
  if (!change.target.is_current) {
    const SequenceSettings& settings = change.target.settings;
    record.previous_value =
        shard
            .query("SELECT pgreshard.configure_sequence($1, $2, $3, $4, $5, $6, $7, $8)",
                   {change.sequence.quoted(), to_parameter(settings.increment),
                    to_parameter(settings.minimum), to_parameter(settings.maximum),
                    to_parameter(settings.start), to_parameter(std::abs(original.increment)),
                    to_parameter(change.target.remainder), to_parameter(change.target.beyond)})
            .front()
            .integer(0);
  }
  shard.query(
      std::string(sql::record_sequence),
      {change.sequence.quoted(), std::string(to_string(record.strategy)),
       to_parameter(record.increment), to_parameter(original.increment),
       to_parameter(original.minimum), to_parameter(original.maximum), to_parameter(original.start),
       to_parameter(record.ranges ? std::optional(record.ranges->base) : std::nullopt),
       to_parameter(record.ranges ? std::optional(record.ranges->width) : std::nullopt),
       to_parameter(record.range_count), to_parameter(record.previous_value)});
  return record;
}

}  // namespace pgreshard
