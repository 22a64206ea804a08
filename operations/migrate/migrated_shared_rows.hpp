#pragma once

#include <vector>

#include "core/config/config.hpp"
#include "core/postgres/connection/session.hpp"
#include "core/util/errors.hpp"

// A migration writes reference rows on every shard, because its next statement may need them. So
// that all shards end up equal:
//
//   1. Home runs first. Its first write of a shared row waits until the streams to the other
//   targets
//      are stopped; otherwise a deletion could cascade there before the migration has run.
//   2. Each other shard repeats the writes, and an inserted row gets the key that it has on home.
//   3. synchronize_all_shared_rows() replaces whatever still differs.
namespace pgreshard {

// Returns once no process writes shared rows to `target`. Precondition: the directory lists it as
// deferred, so that none starts again.
void stop_shared_row_writers(const Endpoint& target);

// Gives `shard` the rows that the migration has inserted on home, and advances the sequences of
// its reference tables past home's.
void prepare_reference_inserts(const Endpoint& home, Session& shard);

// The mirror has every shard's keys, so its sequences must be past all of theirs.
void advance_mirror_sequences(const Config& config, Session& mirror);

// A reference table that the migration has created and filled on every shard gets home's rows,
// with no merge.
void skip_merge_of_new_tables(Session& shard);

// Compares every shard's copies with their origins, `parallelism` at a time, and repairs them.
// Returns the rows that are retained or rejected.
Problems synchronize_all_shared_rows(const Config& config, std::size_t parallelism,
                                     bool may_have_new_tables);

}  // namespace pgreshard
