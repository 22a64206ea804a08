#include "verifier/checksum/checksum_chunks.hpp"

#include <algorithm>
#include <set>

#include "core/ownership/chunks.hpp"

namespace pgreshard {
namespace {

// Hashing is several times faster than copying, so one statement hashes several chunks.
constexpr std::int64_t kChunksPerChecksum = 8;
constexpr std::int64_t kChunksInWholeTable = 32;
// Each table and each of its indexes takes an entry in the server's lock table.
constexpr std::size_t kTablesPerBatch = 50;

void add_slice(std::vector<ChunkBatch>& batches, ChecksumChunk chunk, std::int64_t batch_bytes) {
  std::int64_t bytes = chunk.bytes;
  if (!batches.empty()) {
    for (const ChecksumChunk& each : batches.back()) {
      bytes += each.bytes;
    }
  }
  if (batches.empty() || bytes > batch_bytes || batches.back().size() == kTablesPerBatch) {
    batches.emplace_back();
  }
  batches.back().push_back(std::move(chunk));
}

}  // namespace

std::vector<ChunkBatch> plan_checksum_chunks(Session& session, const Scope& scope, TableList tables,
                                             std::int64_t chunk_size, const ChunkPosition& start) {
  std::sort(tables.begin(), tables.end(),
            [](const ClassifiedTable* left, const ClassifiedTable* right) {
              return left->name.quoted() < right->name.quoted();
            });
  const std::int64_t slice_bytes = chunk_size * kChunksPerChecksum;
  std::vector<ChunkBatch> batches;
  for (const ClassifiedTable* table : tables) {
    if (table->name.quoted() < start.table) {
      continue;
    }
    const bool begun = table->name.quoted() == start.table && !start.bounds.empty();
    KeyChunks chunks;
    if (begun) {
      chunks.bounds = start.bounds;
    } else if (table->bytes > chunk_size * kChunksInWholeTable) {
      chunks = split_into_chunks(session, scope, *table, slice_bytes);
    }
    const std::int64_t bytes = chunks.bounds.empty() ? table->bytes : slice_bytes;
    for (std::size_t chunk = begun ? 1 : 0; chunk < chunks.size(); ++chunk) {
      add_slice(batches, {table, chunks.range(chunk, chunk + 1), bytes}, chunk_size);
    }
  }
  return batches;
}

ChunkPosition get_batch_position(const std::vector<ChunkBatch>& batches, std::size_t next_batch) {
  const ChecksumChunk& next = batches.at(next_batch).front();
  ChunkPosition position{next.table->name.quoted(), {}};
  for (std::size_t i = next_batch; i < batches.size(); ++i) {
    const ChecksumChunk& chunk = batches[i].front();
    if (chunk.table != next.table || !chunk.range.low) {
      break;
    }
    position.bounds.push_back(*chunk.range.low);
  }
  return position;
}

bool has_portable_order(const ClassifiedTable& table) {
  static const std::set<std::string> portable{"smallint",
                                              "integer",
                                              "bigint",
                                              "numeric",
                                              "uuid",
                                              "bytea",
                                              "date",
                                              "timestamp with time zone",
                                              "timestamp without time zone"};
  const Column* column = find_range_column(table);
  return column != nullptr && portable.contains(column->base_type);
}

std::int64_t estimate_row_bytes(const Table& table) {
  constexpr std::int64_t kDefaultRowBytes = 100;
  return table.rows >= 1 ? table.bytes / static_cast<std::int64_t>(table.rows) : kDefaultRowBytes;
}

}  // namespace pgreshard
