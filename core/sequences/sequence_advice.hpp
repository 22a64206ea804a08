#pragma once

#include <optional>
#include <string>

#include "core/sequences/sequences.hpp"

namespace pgreshard {

// Why a sequence needs a decision in the configuration, and which one fits it.
struct SequenceAdvice {
  std::string reason;  // a predicate: "has the step 50"
  SequenceStrategy strategy = SequenceStrategy::keep;
  std::string rationale;  // for `strategy`, with its consequences
  // The catalog alone shows that `strategy` breaks no key and changes no value that code computes.
  bool is_certain = false;
};

// Returns nullopt for a plain sequence: it has the step 1, does not cycle, directly fills a key of
// a moving table, and is read by no code. `step` is its increment before any install changed it.
std::optional<SequenceAdvice> classify_sequence(const MovingSequence& sequence, std::int64_t step);

}  // namespace pgreshard
