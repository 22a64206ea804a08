#pragma once

#include <string>

#include "core/directory/directory.hpp"
#include "mover/replication/replicator.hpp"
#include "verifier/checksum/differences.hpp"

namespace pgreshard {

struct ComparisonRequest {
  MoveId move;
  std::string purpose;  // comparisons for different purposes keep their own progress
  bool show_values = false;
  Deadline deadline = kNoDeadline;  // no further chunk is begun after it, but one always is
};

struct Comparison {
  DifferenceReport differences{false};
  Problems violations;  // of constraints
  std::int64_t rows = 0;
  bool resumed = false;
  bool finished = false;
};

// Compares two copies in rounds, each at a sync point of its own, and then checks the constraints
// that replay does not enforce. Stores how far it has found them equal, and starts there the next
// time.
Comparison compare_in_rounds(const Config& config, Directory& directory,
                             const ComparisonRequest& request, Replicator& replicator);

}  // namespace pgreshard
