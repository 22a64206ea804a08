#pragma once

#include <exception>
#include <functional>
#include <vector>

#include "copier/stream_config.hpp"

namespace pgreshard {

struct Backfill;

// A copy that gets rows in a round. Its functions are called from any worker thread.
struct CopyTarget {
  Backfill& backfill;
  ByteCounter meter;
  std::function<void(double)> progress;  // gets the share of rows that is copied
  std::exception_ptr failure;
};

// Copies chunks in parallel, and reads each once for all the `targets` that lack it. Precondition:
// they have the same chunks, and have applied the sync point of `snapshot`. Starts at least one
// chunk, and no other after `until`. A failure ends the round and is stored in its target; a
// failure of the source is stored in the first target, whose sessions read.
void copy_round(const std::vector<CopyTarget*>& targets, const std::string& snapshot,
                Deadline until) noexcept;

}  // namespace pgreshard
