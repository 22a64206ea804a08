#include "core/sequences/sequence_advice.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace pgreshard {
namespace {

constexpr const char* kSpaceRationale =
    "its values stay unique across shards and keep their order, but advance by sequences.stride";
constexpr const char* kKeepAlternative =
    "; choose keep instead if they must be consecutive and two shards may draw the same one";
constexpr const char* kRangeRationale =
    "it keeps its step and its values stay unique across shards, but each shard draws from its own "
    "interval, so a later value can be lower";

bool is_direct_key(const SequenceColumn& column) {
  return column.kind == SequenceColumn::Kind::direct && column.is_in_key;
}

bool fills_global_key(const MovingSequence& sequence) {
  return std::ranges::any_of(sequence.columns, &SequenceColumn::is_in_global_key);
}

// Whether a key stores the drawn values unreduced, so that equal values on two shards collide.
bool needs_distinct_values(const MovingSequence& sequence) {
  return std::ranges::any_of(sequence.columns, [](const SequenceColumn& column) {
    return column.is_in_global_key && column.kind == SequenceColumn::Kind::direct;
  });
}

// The counter of a timestamp id is the usual case. No strategy makes such values differ between
// shards: spacing leaves a fraction of the remainders, and every range has all of them.
SequenceAdvice advise_on_remainder(const MovingSequence& sequence, const SequenceReader& reader) {
  std::string reason = fmt::format("is read by {}, which takes a remainder", reader.description);
  if (needs_distinct_values(sequence)) {
    return {std::move(reason), SequenceStrategy::range, kRangeRationale};
  }
  const bool has_only_known_uses =
      !sequence.columns.empty() &&
      std::ranges::all_of(sequence.columns,
                          [](const SequenceColumn& column) {
                            return column.kind == SequenceColumn::Kind::computed;
                          }) &&
      std::ranges::all_of(sequence.readers, [](const SequenceReader& each) {
        return each.is_default && each.takes_remainder;
      });
  return {std::move(reason), SequenceStrategy::keep,
          "it keeps all its remainders, which a larger step would repeat sooner. Two shards can "
          "compute the same "
          "value, unless you give the expression a different constant on each",
          has_only_known_uses && !fills_global_key(sequence)};
}

SequenceAdvice advise_on_cycle(const MovingSequence& sequence, std::int64_t step) {
  const SequenceSettings& bounds =
      sequence.has_range() ? sequence.record->original : sequence.settings;
  const bool has_own_bound = (step > 0 ? bounds.maximum : bounds.minimum).has_value();
  if (needs_distinct_values(sequence) || !has_own_bound) {
    return {"cycles", SequenceStrategy::range,
            fmt::format("{}, and it cycles within that interval", kRangeRationale)};
  }
  return {"cycles", SequenceStrategy::keep,
          "its values already repeat, and it needs all of them. Two shards can draw the same one",
          !fills_global_key(sequence)};
}

SequenceAdvice advise_on_step(const MovingSequence& sequence, std::int64_t step) {
  return {fmt::format("has the step {}, so a client may use a block of ids for each value", step),
          SequenceStrategy::range,
          fmt::format("{}{}", kRangeRationale,
                      sequence.may_fill_narrow_key
                          ? "; if an integer column stores them, first make the sequence AS integer"
                          : ""),
          sequence.readers.empty() && !sequence.may_fill_narrow_key};
}

SequenceAdvice advise_on_columns(const MovingSequence& sequence, std::int64_t step) {
  const auto key = std::ranges::find_if(sequence.columns, &SequenceColumn::is_in_key);
  if (key != sequence.columns.end()) {
    return {step == 1 ? fmt::format("is owned by the key {}, but is not its default", key->label)
                      : fmt::format("has the step {}", step),
            SequenceStrategy::space, kSpaceRationale, is_direct_key(*key)};
  }
  const bool fills_only_ids =
      !sequence.columns.empty() &&
      std::ranges::all_of(sequence.columns, [](const SequenceColumn& column) {
        return column.kind == SequenceColumn::Kind::direct &&
               (column.label.ends_with(".id") || column.label.ends_with("_id"));
      });
  return {sequence.columns.empty()
              ? "fills no column, so the catalog does not show how its values are used"
              : fmt::format("fills {}, which is in no key", sequence.columns.front().label),
          SequenceStrategy::space,
          fmt::format("{}{}", kSpaceRationale, fills_only_ids ? "" : kKeepAlternative),
          fills_only_ids};
}

}  // namespace

std::optional<SequenceAdvice> classify_sequence(const MovingSequence& sequence, std::int64_t step) {
  const auto& readers = sequence.readers;
  if (const auto reader = std::ranges::find_if(readers, &SequenceReader::takes_remainder);
      reader != readers.end()) {
    return advise_on_remainder(sequence, *reader);
  }
  if (sequence.cycles) {
    return advise_on_cycle(sequence, step);
  }
  if (step != 1 && step != -1) {
    return advise_on_step(sequence, step);
  }
  if (const auto reader = std::ranges::find_if(readers, &SequenceReader::calls_setval);
      reader != readers.end()) {
    std::string reason = fmt::format("is read by {}, which calls setval", reader->description);
    if (std::ranges::none_of(sequence.columns, is_direct_key)) {
      return SequenceAdvice{
          std::move(reason), SequenceStrategy::keep,
          "setval can then set any value, as before. Two shards can draw the same one"};
    }
    return SequenceAdvice{
        std::move(reason), SequenceStrategy::range,
        fmt::format("{}. A setval outside the shard's interval fails", kRangeRationale)};
  }
  if (!readers.empty()) {
    return SequenceAdvice{
        fmt::format("is read by {}, which may depend on its step", readers.front().description),
        SequenceStrategy::space, fmt::format("{}{}", kSpaceRationale, kKeepAlternative)};
  }
  if (step == 1 && std::ranges::any_of(sequence.columns, is_direct_key)) {
    return std::nullopt;
  }
  return advise_on_columns(sequence, step);
}

}  // namespace pgreshard
