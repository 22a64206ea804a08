#include <fmt/format.h>

#include <cmath>

#include "core/directory/routes/shard_offsets.hpp"
#include "verifier/audit.hpp"

// Each shard draws ids that no other shard draws, and has enough of them left.
namespace pgreshard {
namespace {

constexpr double kUsedShareToWarn = 0.75;
constexpr double kUsedShareToFail = 0.9;

std::optional<Problem> find_headroom_problem(const MovingSequence& sequence,
                                             const std::string& object) {
  const SequenceLimit limit = sequence.get_limit();
  const std::int64_t step = sequence.settings.increment;
  // A limit on the near side of zero, as when counting down to 1, gives no scale to measure by.
  const bool has_scale = sequence.has_range() || (step > 0 ? limit.value > 0 : limit.value < 0);
  if (!sequence.is_called || sequence.cycles || !has_scale) {
    return std::nullopt;
  }
  const double used = sequence.has_range() ? get_used_range_fraction(sequence)
                                           : static_cast<double>(sequence.last_value) /
                                                 static_cast<double>(limit.value);
  if (used < kUsedShareToWarn) {
    return std::nullopt;
  }
  return Problem{
      "sequences.headroom", object,
      fmt::format("has used {:.0f}% of {}; {} ids are left", used * 100,
                  sequence.has_range()
                      ? "its range"
                      : fmt::format("what fits in {} ({})", limit.object, limit.type),
                  (limit.value - sequence.last_value) / step),
      sequence.has_range()
          ? fmt::format("run `pgreshard install`, which gives every shard a new range; if none is "
                        "left, first widen {} on every shard",
                        sequence.storage_limit.object)
          : fmt::format("widen {} on every shard", limit.object),
      used < kUsedShareToFail ? Problem::Severity::warning : Problem::Severity::error};
}

// Empty if `copy` has the settings that its strategy requires.
std::string describe_sequence_drift(const SequencePlan& plan, const SequenceCopy& copy,
                                    const ShardOffsets& offsets) {
  const bool lacks_ranges = plan.strategy == SequenceStrategy::range && !plan.ranges;
  if (!lacks_ranges && get_sequence_target(plan, copy, offsets).is_current) {
    return {};
  }
  if (plan.strategy == SequenceStrategy::keep) {
    return "is under sequences.keep, but does not have its original settings";
  }
  return fmt::format(
      "{}, so it can give out ids that another shard gives out",
      plan.strategy == SequenceStrategy::space ? "is not spaced" : "is not limited to its range");
}

}  // namespace

Problems audit_sequences(const AuditedFleet& fleet) {
  const ShardOffsets offsets = get_shard_offsets(fleet.config, fleet.directory.installation());
  std::vector<ShardSequences> found;
  for (const AuditedShard& shard : fleet.shards) {
    found.insert(shard.is_home ? found.begin() : found.end(),
                 {shard.name(), read_moving_sequences(*shard.session, *shard.sharding_schema,
                                                      fleet.config.sequences)});
  }
  Problems problems;
  for (const SequencePlan& plan : plan_sequences(std::move(found), offsets.stride)) {
    const std::string name = plan.get_first().name.display();
    if (!plan.is_decided) {
      problems.push_back({"sequences.undecided", name,
                          plan.advice->reason + ", and no list under sequences has it",
                          "apply the remedy of `pgreshard check`, then run `pgreshard install`"});
      continue;
    }
    for (const SequenceCopy& copy : plan.copies) {
      const std::string object = fmt::format("{} on {}", name, copy.shard);
      if (const std::string drift = describe_sequence_drift(plan, copy, offsets); !drift.empty()) {
        problems.push_back({"sequences.not-installed", object, drift, "run `pgreshard install`"});
      }
      if (const auto problem = find_headroom_problem(copy.state, object)) {
        problems.push_back(*problem);
      }
    }
  }
  return problems;
}

}  // namespace pgreshard
