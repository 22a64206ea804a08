#pragma once

#include <map>
#include <optional>
#include <string>

#include "core/sequences/sequence_plan.hpp"

// The settings that a plan gives a sequence on each shard. These functions only compute.
namespace pgreshard {

struct ShardOffsets {
  int stride = 0;
  std::map<std::string, int> by_shard;  // from 0, which is home's; retired shards included

  // Gives `shard` the next offset, as the directory would, unless it has one.
  void add_shard(const std::string& shard) {
    by_shard.try_emplace(shard, static_cast<int>(by_shard.size()));
  }
};

struct SequenceTarget {
  SequenceSettings settings;
  std::optional<std::int64_t> remainder;  // of its values modulo the increment, if it is spaced
  std::int64_t beyond = 0;                // a restart must pass this value
  bool is_current = false;                // the shard's sequence needs no ALTER SEQUENCE
};

// For the strategy range, sets `plan.ranges` to new ones beyond every value in use if there are
// none, if some shard cannot safely go on in its range, or if one has used 75% of it and new ranges
// give it more. Their width is 0 if no room is left. Does nothing for another strategy.
void allocate_ranges(SequencePlan& plan, const ShardOffsets& offsets);

// Precondition: `plan.ranges` is set if the strategy is range.
SequenceTarget get_sequence_target(const SequencePlan& plan, const SequenceCopy& copy,
                                   const ShardOffsets& offsets);

// Indexes into `plan.copies`, in an order in which no shard, once changed, draws a value that an
// unchanged one can still draw.
std::vector<std::size_t> get_change_order(const SequencePlan& plan, const ShardOffsets& offsets);

// The fraction of its range that a sequence has used. Precondition: `sequence.has_range()`.
double get_used_range_fraction(const MovingSequence& sequence);

}  // namespace pgreshard
