#pragma once

#include <optional>
#include <string>

#include "core/sequences/sequence_targets.hpp"

namespace pgreshard {

// What install does to one sequence on one shard.
struct SequenceChange {
  std::string description;  // "space sequence orders_id_seq by 32"
  QualifiedName sequence;
  SequenceTarget target;  // if it is current, only the record is written
  SequenceRecord record;
};

// Returns nullopt if `copy` already has its target settings and its record.
std::optional<SequenceChange> get_sequence_change(const SequencePlan& plan,
                                                  const SequenceCopy& copy,
                                                  const ShardOffsets& offsets);

// Must run in a transaction. Returns the record that it stored.
SequenceRecord apply_sequence_change(Session& shard, const SequenceChange& change);

}  // namespace pgreshard
