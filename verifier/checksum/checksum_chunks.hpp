#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/model/key_range.hpp"
#include "core/ownership/scope.hpp"
#include "core/postgres/connection/session.hpp"

namespace pgreshard {

using TableList = std::vector<const ClassifiedTable*>;

// As much of one table as is hashed in one go.
struct ChecksumChunk {
  const ClassifiedTable* table = nullptr;
  KeyRange range;
  std::int64_t bytes = 0;  // at most, by estimate

  [[nodiscard]] bool is_whole() const { return !range.low && !range.high; }
};

// The chunks that one statement hashes: one large chunk, or many small tables.
using ChunkBatch = std::vector<ChecksumChunk>;

// Where a pass over the tables, in the order of their names, stands.
struct ChunkPosition {
  std::string table;                // quoted; empty at the start
  std::vector<std::string> bounds;  // the low bound of each remaining chunk; none: all the table
};

// Everything from `start` on. A table of moderate size stays whole, since a server scans that
// faster than it walks an index.
std::vector<ChunkBatch> plan_checksum_chunks(Session& session, const Scope& scope, TableList tables,
                                             std::int64_t chunk_size,
                                             const ChunkPosition& start = {});

ChunkPosition get_batch_position(const std::vector<ChunkBatch>& batches, std::size_t next_batch);

// Whether a range of this table is sure to mean the same rows on every server.
bool has_portable_order(const ClassifiedTable& table);

// From the table's statistics; a default if it has none.
std::int64_t estimate_row_bytes(const Table& table);

}  // namespace pgreshard
