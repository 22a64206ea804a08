#include "copier/apply/replay_writer.hpp"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <utility>

#include "copier/apply/change_apply.hpp"
#include "copier/apply/refetch.hpp"
#include "copier/apply/rejection.hpp"
#include "core/util/sql_text.hpp"
#include "core/util/system/failpoint.hpp"
#include "core/util/system/parallel.hpp"

namespace pgreshard {

ReplayWriter::ReplayWriter(const StreamConfig& stream_config, const Scope& scope, CopyState& state,
                           Session& source, CrossTenantReferenceMonitor& reference_monitor)
    : stream_config_(stream_config),
      scope_(scope),
      state_(state),
      source_(source),
      reference_monitor_(reference_monitor),
      referenced_rows_(scope),
      sessions_(stream_config.parallelism),
      is_open_(stream_config.parallelism) {
  for (const ClassifiedTable& table : scope.sharding_schema().tables) {
    replays_.emplace_back(scope, table, referenced_rows_.is_referenced(table), key_filter_);
  }
  session(0);
}

void ReplayWriter::write(const Batch& batch, bool in_parallel) {
  std::vector<std::size_t> tables;
  for (const auto& [table, changes] : batch) {
    tables.push_back(table);
  }
  std::sort(tables.begin(), tables.end(), [&](std::size_t left, std::size_t right) {
    return batch.at(left).bytes() > batch.at(right).bytes();
  });
  // Size predicts a table's cost poorly, so an unassigned table goes to the first idle thread.
  std::vector<std::vector<std::size_t>> own(in_parallel ? stream_config_.parallelism : 1);
  std::vector<std::size_t> shared;
  for (const std::size_t table : tables) {
    if (const std::optional<std::size_t> worker_index = find_pinned_worker(table)) {
      own.resize(std::max(own.size(), *worker_index + 1));
      own[*worker_index].push_back(table);
    } else if (auto idle = std::ranges::find(own, std::vector<std::size_t>()); idle != own.end()) {
      idle->push_back(table);
    } else {
      (in_parallel ? shared : own.front()).push_back(table);
    }
  }
  std::mutex mutex;
  const auto write_table = [&](std::size_t table, std::size_t worker_index) {
    Session& destination = begin(worker_index);
    const Keys stale = apply(destination, table, batch.at(table));
    if (!stale.empty()) {
      destination.run(
          build_store_stale_keys_sql(stream_config_.token.move, replays_[table].table(), stale));
    }
    const std::scoped_lock lock(mutex);
    worker_of_table_[table] = worker_index;
    state_.has_stale_keys = state_.has_stale_keys || !stale.empty();
  };
  std::atomic<std::size_t> next = 0;
  run_in_parallel(own.size(), [&](std::size_t worker_index) {
    for (const std::size_t table : own[worker_index]) {
      write_table(table, worker_index);
    }
    for (std::size_t item = next++; item < shared.size(); item = next++) {
      write_table(shared[item], worker_index);
    }
  });
}

void ReplayWriter::resolve(const Batch& batch) {
  Session& destination = begin(0);
  StaleKeys stale(destination, stream_config_.token.move, state_.has_stale_keys);
  for (const auto& [table, changes] : batch) {
    stale.add(replays_[table].table(), apply(destination, table, changes));
  }
  Refetch{stream_config_, scope_,      state_, referenced_rows_, reference_monitor_,
          source_,        destination, stale,  key_filter_}
      .run();
  state_.has_stale_keys = false;
}

void ReplayWriter::commit(const StreamState& stream) {
  hit_failpoint("replay-applied");
  std::vector<std::string> positions(stream_config_.parallelism);
  for (const auto& [table, worker_index] : worker_of_table_) {
    Position reached = state_.of(replays_[table].table()).position;
    reached.add(stream.position);
    positions[worker_index] +=
        build_store_table_position_sql(stream_config_.token.move, replays_[table].table(), reached);
  }
  for (std::size_t worker_index = 1; worker_index < stream_config_.parallelism; ++worker_index) {
    if (std::exchange(is_open_[worker_index], 0) != 0) {
      // The primary session's synchronous commit flushes this one too.
      session(worker_index)
          .run(positions[worker_index] + "SET LOCAL synchronous_commit = off; COMMIT");
      hit_failpoint("replay-worker-stored");
    }
  }
  begin(0).run(build_store_stream_sql(stream_config_.token.move, stream) + "COMMIT");
  is_open_[0] = 0;
  worker_of_table_.clear();
  hit_failpoint("replay-stored");
}

void ReplayWriter::ping_sessions() {
  source_.run("SELECT");
  for (std::size_t worker_index = 0; worker_index < sessions_.size(); ++worker_index) {
    if (is_open_[worker_index] != 0) {
      session(worker_index).run("SELECT");
    }
  }
}

std::optional<std::size_t> ReplayWriter::find_pinned_worker(std::size_t table) const {
  if (const auto open = worker_of_table_.find(table); open != worker_of_table_.end()) {
    return open->second;
  }
  // Two threads that copied or deleted the same referenced row would deadlock, and only one thread
  // may read the source.
  if (!referenced_rows_.get_references_from(replays_[table].table()).empty() ||
      replays_[table].has_referenced_rows() ||
      reference_monitor_.concerns(replays_[table].table())) {
    return 0;
  }
  return std::nullopt;
}

Keys ReplayWriter::apply(Session& destination, std::size_t table, const ChangeSet& changes) {
  const TableReplay& replay = replays_[table];
  if (reference_monitor_.concerns(replay.table())) {
    reference_monitor_.examine(source_, destination, replay.table(), get_applied_keys(changes));
  }
  Keys stale;
  const auto written_rows = [&] {
    const std::vector<std::string>& key = replay.table().key;
    return all_of({scope_.selects(replay.table(), "t"),
                   key.empty()
                       ? "true"
                       : build_values_condition(replay.table(), key,
                                                get_written_values(replay, changes, key), "t")});
  };
  diagnose_rejected_row(stream_config_, replay.table(), written_rows,
                        [&] { stale = apply_changes(destination, scope_, replay, changes); });
  for (const ReferencedRows::Reference& reference :
       referenced_rows_.get_references_from(replay.table())) {
    referenced_rows_.copy_referenced_rows(
        source_, destination, reference,
        get_written_values(replay, changes, reference.key->columns));
  }
  return stale;
}

Session& ReplayWriter::session(std::size_t worker_index) {
  if (!sessions_[worker_index]) {
    sessions_[worker_index] = std::make_unique<Session>(
        stream_config_.destination, stream_config_.session_options(kWriterSetup));
  }
  return *sessions_[worker_index];
}

Session& ReplayWriter::begin(std::size_t worker_index) {
  if (std::exchange(is_open_[worker_index], 1) == 0) {
    session(worker_index)
        .run(build_begin_write_sql(stream_config_.token, "replay", scope_.tenants()));
  }
  return session(worker_index);
}

}  // namespace pgreshard
