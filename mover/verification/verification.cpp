#include "mover/verification/verification.hpp"

#include <mutex>

#include "core/util/system/parallel.hpp"
#include "mover/verification/comparison.hpp"
#include "verifier/checksum/comparer.hpp"

namespace pgreshard {

void find_differences(
    const Config& config, const Scope& scope, const std::vector<const ClassifiedTable*>& tables,
    SessionPool& source, SessionPool& destination,
    const std::function<std::string(const ClassifiedTable&)>& source_rows,
    const std::function<void(const ClassifiedTable&, const Keys&)>& on_differences,
    const std::function<void(std::int64_t)>& on_bytes_read, const std::string& snapshot,
    const ComparisonProgress& progress) {
  SessionPool original(source.endpoint(), source.size(), source.options());
  SessionPool copy(destination.endpoint(), destination.size(), destination.options());
  Comparer comparer(
      scope, original, copy,
      [&](CopyPair&, const ClassifiedTable& table, const RowDifferences& rows) {
        Keys keys;
        keys.reserve(rows.size());
        for (const RowDifference& row : rows) {
          keys.push_back(row.key);
        }
        on_differences(table, keys);
      },
      source_rows);
  const std::vector<ChunkBatch> batches =
      plan_checksum_chunks(original[0], scope, tables, config.move.chunk_size, progress.start);
  std::mutex mutex;
  std::vector<bool> is_compared(batches.size());
  std::size_t next_batch = 0;
  const auto record_compared = [&](std::size_t batch) {
    const std::scoped_lock lock(mutex);
    is_compared[batch] = true;
    const std::size_t previous = next_batch;
    while (next_batch < batches.size() && is_compared[next_batch]) {
      ++next_batch;
    }
    if (progress.on_advance && next_batch > previous && next_batch < batches.size()) {
      progress.on_advance(get_batch_position(batches, next_batch));
    }
  };
  std::vector<std::int64_t> last_byte_counts(comparer.parallelism());
  for_each_item(batches.size(), comparer.parallelism(),
                [&](std::size_t item, std::size_t worker_index) {
                  if (on_bytes_read) {
                    on_bytes_read(last_byte_counts[worker_index]);
                  }
                  last_byte_counts[worker_index] =
                      comparer.compare(batches[item], worker_index, snapshot).bytes;
                  record_compared(item);
                });
}

}  // namespace pgreshard
