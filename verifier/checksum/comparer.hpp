#pragma once

#include <functional>
#include <mutex>
#include <set>
#include <string>

#include "core/postgres/connection/session_pool.hpp"
#include "verifier/checksum/narrowing.hpp"

namespace pgreshard {

struct ComparedAmount {
  std::int64_t rows = 0;
  std::int64_t bytes = 0;  // by estimate
};

// Compares two copies of a scope, batch by batch. Different threads may use different worker
// indexes.
class Comparer {
 public:
  // Called one at a time, with the pair that still shows the rows as they were compared.
  using Found = std::function<void(CopyPair&, const ClassifiedTable&, const RowDifferences&)>;

  Comparer(const Scope& scope, SessionPool& original, SessionPool& copy, Found found,
           RowFilter original_rows = {});

  [[nodiscard]] std::size_t parallelism() const { return std::min(original_.size(), copy_.size()); }

  // Reads the original in an exported snapshot, or in the present if there is no name.
  ComparedAmount compare(const ChunkBatch& batch, std::size_t worker_index,
                         const std::string& snapshot);

 private:
  void examine(CopyPair& pair, ChecksumChunk chunk, ChecksumPair sums);

  const Scope& scope_;
  SessionPool& original_;
  SessionPool& copy_;
  Found found_;
  RowFilter original_rows_;
  std::mutex mutex_;
  std::set<const ClassifiedTable*> compared_whole_;
};

}  // namespace pgreshard
