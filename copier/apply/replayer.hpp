#pragma once

#include <future>

#include "copier/apply/replay_writer.hpp"
#include "copier/decode/change_reader.hpp"

namespace pgreshard {

struct ReplayOptions {
  // Applies everything up to the sync point in one transaction, so that readers on the destination
  // see only states that the source had. Otherwise a backlog is applied in several transactions, in
  // parallel.
  bool atomic = false;
  // Without it the stale keys are only stored, and the sync point's snapshot is not needed.
  bool fetch_stale_rows = true;
  Deadline deadline = kNoDeadline;
  // An exported snapshot for the new sync point, newer than the last one. Empty takes a new
  // snapshot.
  std::string snapshot;
  // Receives the applied fraction of the WAL between the stored position and the sync point.
  std::function<void(double fraction, std::int64_t bytes)> progress;
};

// Applies changes up to a sync point, and reads the next batch while the previous one is written.
// After an exception it must be destroyed.
class Replayer {
 public:
  Replayer(const StreamConfig& stream_config, const Scope& scope, CopyState& state,
           SyncPointFactory& sync_points, CrossTenantReferenceMonitor& reference_monitor,
           SharedSlot::Subscriber* subscriber);

  void apply_until(const SyncPoint& sync_point, const ReplayOptions& options);

  [[nodiscard]] const Position& position() const { return reader_.position(); }
  [[nodiscard]] const ReferencedRows& referenced_rows() const { return writer_.referenced_rows(); }
  // Call it after rows have entered the scope.
  void clear_key_filter() { writer_.get_key_filter().clear(); }
  [[nodiscard]] bool may_have_changes() { return reader_.may_have_changes(); }
  void unsubscribe() { reader_.unsubscribe(); }
  void disconnect() { reader_.disconnect(); }

 private:
  void choose_modes(const ReplayOptions& options);
  void record(std::size_t table, Lsn commit, const pgoutput::Change& change);
  void write_in_background(bool commit, const ReplayOptions& options);
  void wait_for_background_write();
  void keep_sessions_alive();
  void load_key_filter();
  [[nodiscard]] bool is_idle_store_due() const;
  void finish(const ReplayOptions& options);
  [[nodiscard]] StreamState get_stream_state() const;

  const Scope& scope_;
  CopyState& state_;
  ChangeReader reader_;
  ReplayWriter writer_;
  std::vector<TableReplay::Mode> modes_;
  std::vector<const Position*> table_positions_;
  Batch batch_;
  std::size_t batch_bytes_ = 0;
  bool all_copied_ = false;
  Deadline last_store_;
  Lsn stored_lsn_;
  Deadline next_ping_;
  std::future<std::optional<Position>> background_;  // last, so that it ends before what it uses
};

}  // namespace pgreshard
