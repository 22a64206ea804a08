#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/sequences/sequence_advice.hpp"
#include "core/sequences/sequences.hpp"

namespace pgreshard {

struct ShardSequences {
  std::string shard;
  std::vector<MovingSequence> sequences;
};

struct SequenceCopy {
  std::string shard;
  MovingSequence state;
};

// One sequence on every shard that has it, and the strategy that applies to it.
struct SequencePlan {
  std::vector<SequenceCopy> copies;  // in the order of the shards, and never empty
  SequenceSettings original;         // before any install changed it
  // An install that recorded nothing has either spaced it, which `original` assumes, or found its
  // step to be a multiple of the stride and left that step. Only the operator knows which.
  bool has_ambiguous_step = false;
  std::optional<SequenceAdvice> advice;  // nothing for a plain sequence
  // From the configuration; else space for a plain sequence; else the advice.
  SequenceStrategy strategy = SequenceStrategy::space;
  bool is_decided = true;                // false if `strategy` is only the advice
  std::optional<SequenceRanges> ranges;  // the latest that any shard has recorded

  [[nodiscard]] const MovingSequence& get_first() const { return copies.front().state; }
  // The entry that would decide `strategy`, with the original step if that is ambiguous.
  [[nodiscard]] SequenceRule make_rule() const;
};

// Sorted by name. `shards` begins with the one whose schema counts, which is usually home.
std::vector<SequencePlan> plan_sequences(std::vector<ShardSequences> shards, int stride);

}  // namespace pgreshard
