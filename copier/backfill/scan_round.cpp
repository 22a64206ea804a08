#include "copier/backfill/scan_round.hpp"

#include <algorithm>
#include <concepts>
#include <deque>
#include <mutex>

#include "copier/apply/rejection.hpp"
#include "copier/backfill/backfill.hpp"
#include "copier/backfill/chunk_queue.hpp"
#include "copier/backfill/row_transfer.hpp"
#include "core/ownership/chunks.hpp"
#include "core/postgres/connection/transaction.hpp"
#include "core/postgres/replication/snapshot.hpp"
#include "core/util/sql_text.hpp"
#include "core/util/system/failpoint.hpp"
#include "core/util/system/parallel.hpp"

namespace pgreshard {
namespace {

using CopyTargets = std::vector<CopyTarget*>;

// A destination that blocks the shared scan for longer fails, and continues with its own scan.
constexpr Duration kMaxStall{5000};
// Less than this is copied before a second pair of connections is open. A chunk's statements take
// as long as the second number of bytes.
constexpr double kMinParallelBytes = kMegabyte;
constexpr double kBytesPerChunkOverhead = kMegabyte / 16.0;

Scope merge_scopes(const CopyTargets& targets) {
  Tenants tenants;
  for (const CopyTarget* target : targets) {
    tenants.append_range(target->backfill.scope.tenants());
  }
  const Scope& first = targets.front()->backfill.scope;
  return targets.size() == 1 ? first : first.with_tenants(std::move(tenants));
}

// A chunk counts as copied when they all have it.
CopyState merge_copy_states(const CopyTargets& targets) {
  CopyState state = targets.front()->backfill.state;
  for (auto& [name, table] : state.tables) {
    for (const CopyTarget* target : targets) {
      const TableState& other = target->backfill.state.tables.at(name);
      std::erase_if(table.copied, [&](std::size_t chunk) { return !other.copied.contains(chunk); });
    }
  }
  return state;
}

// Writes one chunk to one destination, in a transaction that also records the chunk as copied.
class ChunkWriter {
 public:
  ChunkWriter(CopyTarget& target, const ChunkQueue::Chunk& chunk, std::size_t worker_index,
              bool is_shared_scan)
      : target_(target),
        chunk_(chunk),
        session_(target.backfill.destination[worker_index]),
        limit_(session_, is_shared_scan ? Clock::now() + kMaxStall : kNoDeadline),
        // Asynchronous commit is safe: a crash that loses the rows also loses their record.
        writing_(session_, build_begin_write_sql(target.backfill.stream_config.token, "backfill",
                                                 target.backfill.scope.tenants()) +
                               "; SET LOCAL synchronous_commit = off"),
        rows_(session_, *chunk.table, target.meter,
              is_shared_scan ? std::optional(kMaxStall) : std::nullopt) {}

  void add(std::string_view data) { rows_.add(data); }

  void commit() {
    rows_.finish();
    writing_.commit(build_store_chunk_sql(target_.backfill.stream_config.token.move, *chunk_.table,
                                          chunk_.index));
  }

 private:
  CopyTarget& target_;
  ChunkQueue::Chunk chunk_;
  Session& session_;
  DeadlineGuard limit_;
  Transaction writing_;
  RowWriter rows_;
};

class ScanRound {
 public:
  ScanRound(const CopyTargets& targets, Deadline until)
      : targets_(targets),
        reader_(targets.front()->backfill),
        queue_(merge_scopes(targets), merge_copy_states(targets), until) {}

  void run(const std::string& snapshot) {
    run_in_parallel(count_workers(), [&](std::size_t worker_index) {
      try_for_target(*targets_.front(), [&] {
        const Transaction reading(reader_.source[worker_index],
                                  build_import_snapshot_sql(snapshot) + "; SAVEPOINT chunk");
        while (const std::optional<ChunkQueue::Chunk> chunk = queue_.take()) {
          copy_chunk(*chunk, worker_index);
          queue_.finish(*chunk);
        }
      });
    });
  }

 private:
  [[nodiscard]] std::size_t count_workers() const {
    double bytes = 0;
    for (const ClassifiedTable* table :
         reader_.scope.sharding_schema().with_role(TableRole::tenant)) {
      const KeyChunks& chunks = reader_.state.of(*table).chunks;
      bytes += kBytesPerChunkOverhead * static_cast<double>(chunks.size()) +
               static_cast<double>(chunks.estimated_rows) * estimate_average_row_bytes(*table);
    }
    const bool is_one_worker_enough =
        bytes < std::min(kMinParallelBytes, static_cast<double>(reader_.stream_config.chunk_bytes));
    return std::min(is_one_worker_enough ? 1 : reader_.stream_config.parallelism, queue_.size());
  }

  bool try_for_target(CopyTarget& target, const std::invocable auto& work) {
    try {
      work();
      return true;
    } catch (...) {
      queue_.close();
      const std::scoped_lock lock(mutex_);
      target.failure = target.failure ? target.failure : std::current_exception();
      return false;
    }
  }

  [[nodiscard]] CopyTargets find_targets_missing(const ChunkQueue::Chunk& chunk) {
    CopyTargets found = targets_;
    const std::scoped_lock lock(mutex_);
    std::erase_if(found, [&](const CopyTarget* target) {
      return target->backfill.state.of(*chunk.table).copied.contains(chunk.index);
    });
    return found;
  }

  void copy_chunk(const ChunkQueue::Chunk& chunk, std::size_t worker_index) {
    const ClassifiedTable& table = *chunk.table;
    const std::string range =
        reader_.state.of(table).chunks.range(chunk.index, chunk.index + 1).condition(table, "t");
    const auto diagnose_for_target = [&](const CopyTarget& target,
                                         const std::function<void()>& work) {
      const Backfill& backfill = target.backfill;
      diagnose_rejected_row(
          backfill.stream_config, table,
          [&] { return all_of({backfill.scope.selects(table, "t"), range}); }, work);
    };

    const bool is_shared_scan = targets_.size() > 1;
    const CopyTargets targets = find_targets_missing(chunk);
    std::deque<std::optional<ChunkWriter>> writers(targets.size());
    std::vector<std::string> tests;
    for (std::size_t i = 0; i < targets.size(); ++i) {
      try_for_target(*targets[i],
                     [&] { writers[i].emplace(*targets[i], chunk, worker_index, is_shared_scan); });
      tests.push_back(targets[i]->backfill.scope.holds(table, "t"));
    }
    const auto write_to_target = [&](std::size_t i, std::string_view data) {
      if (writers[i] && !try_for_target(*targets[i], [&] { writers[i]->add(data); })) {
        writers[i].reset();
      }
    };
    // Rolling back to the savepoint releases the table lock, so that a migration need not wait for
    // the round.
    Session& source = reader_.source[worker_index];
    const auto read = [&] {
      demultiplex_rows(source, table, all_of({merge_scopes(targets).selects(table, "t"), range}),
                       tests, write_to_target);
    };
    // A row that the source cannot send may belong to any target. Each one retries with its own
    // scan.
    if (is_shared_scan) {
      read();
    } else {
      diagnose_for_target(*targets.front(), read);
    }
    source.run("ROLLBACK TO chunk");

    for (std::size_t i = 0; i < targets.size(); ++i) {
      if (writers[i]) {
        try_for_target(*targets[i], [&] {
          diagnose_for_target(*targets[i], [&] { writers[i]->commit(); });
          hit_failpoint("backfill-chunk");
          record_copied_chunk(*targets[i], chunk);
        });
      }
    }
  }

  void record_copied_chunk(CopyTarget& target, const ChunkQueue::Chunk& chunk) {
    const std::scoped_lock lock(mutex_);
    target.backfill.state.of(*chunk.table).copied.insert(chunk.index);
    target.progress(target.backfill.get_copied_fraction());
  }

  const CopyTargets& targets_;
  Backfill& reader_;
  ChunkQueue queue_;
  std::mutex mutex_;  // for the targets' states and failures
};

}  // namespace

void copy_round(const CopyTargets& targets, const std::string& snapshot, Deadline until) noexcept {
  try {
    ScanRound(targets, until).run(snapshot);
  } catch (...) {
    targets.front()->failure = std::current_exception();
  }
}

}  // namespace pgreshard
