#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <vector>

#include "copier/copy_state.hpp"
#include "core/ownership/scope.hpp"

namespace pgreshard {

// Distributes the chunks that are not yet copied to the worker threads. A table that is owned
// through joins waits for all of its parents, so that the destination can always determine a row's
// tenant.
class ChunkQueue {
 public:
  struct Chunk {
    const ClassifiedTable* table;
    std::size_t index;
  };

  // Returns no chunk after `until`, except the first one.
  ChunkQueue(const Scope& scope, const CopyState& state, Deadline until);

  [[nodiscard]] std::size_t size() const;
  // Waits while the only chunks left need a parent that another worker thread is copying.
  std::optional<Chunk> take();
  void finish(const Chunk& chunk);
  void close();

 private:
  struct Pending {
    std::deque<std::size_t> chunks;
    std::vector<OwnerPath> paths;
    std::size_t parallelism = 0;  // that are copying it now
  };

  [[nodiscard]] std::optional<std::size_t> choose_next_table() const;

  const ShardingSchema& sharding_schema_;
  Deadline until_;
  std::vector<Pending> tables_;
  bool started_ = false;
  bool closed_ = false;
  std::mutex mutex_;
  std::condition_variable changed_;
};

}  // namespace pgreshard
