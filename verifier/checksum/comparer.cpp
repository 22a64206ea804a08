#include "verifier/checksum/comparer.hpp"

namespace pgreshard {

Comparer::Comparer(const Scope& scope, SessionPool& original, SessionPool& copy, Found found,
                   RowFilter original_rows)
    : scope_(scope),
      original_(original),
      copy_(copy),
      found_(std::move(found)),
      original_rows_(std::move(original_rows)) {}

ComparedAmount Comparer::compare(const ChunkBatch& batch, std::size_t worker_index,
                                 const std::string& snapshot) {
  CopyPair pair(scope_, original_[worker_index], copy_[worker_index], snapshot, original_rows_);
  const std::vector<ChecksumPair> sums = pair.checksums(batch);
  ComparedAmount amount;
  for (std::size_t i = 0; i < batch.size(); ++i) {
    amount.rows += sums[i][kOriginal].rows;
    amount.bytes += sums[i][kOriginal].rows * estimate_row_bytes(*batch[i].table);
    if (sums[i][kOriginal] != sums[i][kCopy]) {
      examine(pair, batch[i], sums[i]);
    }
  }
  return amount;
}

void Comparer::examine(CopyPair& pair, ChecksumChunk chunk, ChecksumPair sums) {
  // In any sort order a table's ranges cover all its rows, so equal sums are conclusive. But if the
  // servers sort the key differently, equal copies have unequal ranges, and only the whole table's
  // sum is conclusive.
  if (!chunk.is_whole() && !has_portable_order(*chunk.table)) {
    if (const std::scoped_lock lock(mutex_); !compared_whole_.insert(chunk.table).second) {
      return;
    }
    chunk.range = {};
    sums = pair.checksums({chunk}).front();
    if (sums[kOriginal] == sums[kCopy]) {
      return;
    }
  }
  narrow_to_rows(pair, chunk, sums, [&](const RowDifferences& rows) {
    const std::scoped_lock lock(mutex_);
    found_(pair, *chunk.table, rows);
  });
}

}  // namespace pgreshard
