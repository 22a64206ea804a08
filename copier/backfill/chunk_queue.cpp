#include "copier/backfill/chunk_queue.hpp"

#include <algorithm>
#include <numeric>

namespace pgreshard {

ChunkQueue::ChunkQueue(const Scope& scope, const CopyState& state, Deadline until)
    : sharding_schema_(scope.sharding_schema()),
      until_(until),
      tables_(sharding_schema_.tables.size()) {
  for (const ClassifiedTable* table : sharding_schema_.with_role(TableRole::tenant)) {
    tables_[sharding_schema_.index_of(*table)].paths = scope.paths(*table);
    const TableState& progress = state.of(*table);
    for (std::size_t chunk = 0; chunk < progress.chunks.size(); ++chunk) {
      if (!progress.copied.contains(chunk)) {
        tables_[sharding_schema_.index_of(*table)].chunks.push_back(chunk);
      }
    }
  }
}

std::size_t ChunkQueue::size() const {
  return std::accumulate(tables_.begin(), tables_.end(), std::size_t{0},
                         [](std::size_t sum, const Pending& t) { return sum + t.chunks.size(); });
}

std::optional<ChunkQueue::Chunk> ChunkQueue::take() {
  std::unique_lock lock(mutex_);
  while (!closed_ && size() > 0 && !(started_ && Clock::now() >= until_)) {
    if (const std::optional<std::size_t> table = choose_next_table()) {
      Pending& pending = tables_[*table];
      const Chunk chunk{&sharding_schema_.tables[*table], pending.chunks.front()};
      pending.chunks.pop_front();
      ++pending.parallelism;
      started_ = true;
      return chunk;
    }
    changed_.wait(lock);
  }
  return std::nullopt;
}

void ChunkQueue::finish(const Chunk& chunk) {
  const std::scoped_lock lock(mutex_);
  --tables_[sharding_schema_.index_of(*chunk.table)].parallelism;
  changed_.notify_all();
}

void ChunkQueue::close() {
  const std::scoped_lock lock(mutex_);
  closed_ = true;
  changed_.notify_all();
}

// Threads in one table contend for its index pages, so they are spread over the tables, largest
// first.
std::optional<std::size_t> ChunkQueue::choose_next_table() const {
  const auto is_copied = [&](const OwnerPath& path) {
    return tables_[path.parent].chunks.empty() && tables_[path.parent].parallelism == 0;
  };
  std::optional<std::size_t> best;
  for (std::size_t i = 0; i < tables_.size(); ++i) {
    const auto& paths = tables_[i].paths;
    if (tables_[i].chunks.empty() || !std::ranges::all_of(paths, is_copied)) {
      continue;
    }
    if (!best || tables_[i].parallelism < tables_[*best].parallelism ||
        (tables_[i].parallelism == tables_[*best].parallelism &&
         tables_[i].chunks.size() > tables_[*best].chunks.size())) {
      best = i;
    }
  }
  return best;
}

}  // namespace pgreshard
