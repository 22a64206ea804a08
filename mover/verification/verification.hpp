#pragma once

#include <functional>
#include <string>

#include "core/directory/moves/moves.hpp"
#include "core/model/key_set.hpp"
#include "core/ownership/scope.hpp"
#include "core/postgres/connection/session_pool.hpp"
#include "core/util/errors.hpp"
#include "verifier/checksum/checksum_chunks.hpp"

namespace pgreshard {

// Where a comparison starts. `on_advance` receives, one call at a time, each later position before
// which all differences have been reported; it is not called at the end.
struct ComparisonProgress {
  ChunkPosition start;
  std::function<void(const ChunkPosition&)> on_advance;
};

// For repair. Passes the get_identity_columns() of every row that differs to `on_differences`, in
// batches of bounded size, one call at a time. It takes no sync point, so a row that changes
// concurrently may be included or not. `source_rows`, if set, gives a condition on alias `t` that
// excludes the rows not yet copied. It reads on sessions of its own, so `on_differences` may use
// the pools. Each worker thread calls `on_bytes_read` before its next read; that may block. The
// source is read in the exported `snapshot`, if there is one.
void find_differences(
    const Config& config, const Scope& scope, const std::vector<const ClassifiedTable*>& tables,
    SessionPool& source, SessionPool& destination,
    const std::function<std::string(const ClassifiedTable&)>& source_rows,
    const std::function<void(const ClassifiedTable&, const Keys&)>& on_differences,
    const std::function<void(std::int64_t)>& on_bytes_read = {}, const std::string& snapshot = {},
    const ComparisonProgress& progress = {});

}  // namespace pgreshard
