#pragma once

#include <memory>

#include "copier/replication_stream.hpp"
#include "mover/replication/throttle.hpp"
#include "verifier/checksum/checksum_chunks.hpp"

namespace pgreshard {

// Advances a ReplicationStream from sync point to sync point, and does its bulk work in between,
// under the throttle. A move, reverse replication and the mirror differ only in what they do around
// each sync point.
class Replicator {
 public:
  virtual ~Replicator() = default;

  ReplicationStream& get_stream() { return *stream_; }
  Throttle& throttle() { return throttle_; }

  // Applies one sync point, ignoring the throttle. Returns its duration.
  virtual Duration catch_up();
  // Whether catch_up() can be skipped: no change has arrived, and the last sync point is recent.
  [[nodiscard]] virtual bool is_idle();
  // The last sync point's snapshot; empty if that sync point was not applied.
  [[nodiscard]] const std::string& snapshot() const { return snapshot_; }

  [[nodiscard]] virtual const Scope& scope() const { return stream_->scope(); }
  SessionPool& source() { return stream_->source(); }
  SessionPool& destination() { return stream_->destination(); }

  // Begins a round of bulk work: waits for the throttle, applies a new sync point, and returns its
  // exported snapshot. The copy equals that snapshot until the next call. Throws if the schema has
  // changed, in which case the last round's reads may be wrong.
  std::string advance_to_next_sync_point();
  // The maximum duration of a round, for which replay waits.
  [[nodiscard]] virtual Duration get_round_length() const;
  // `fraction` of `activity` is done, and `bytes` more were read for it. May sleep for max_rate.
  void report_progress(const std::string& activity, double fraction, std::int64_t bytes);

  // Frees the connections of backfill and comparison for other work. None may be in use.
  void release_worker_sessions();

 protected:
  // The subclass must call set_stream() before anything else.
  Replicator(const Config& config, MoveId move, Progress& progress);
  void set_stream(std::unique_ptr<ReplicationStream> stream) { stream_ = std::move(stream); }

  virtual void apply_until(ReplayOptions options);
  // Compares this part of the scope, and replaces the rows that differ.
  void repair_rows(const Scope& suspect);
  // The same for all of the scope, in what remains of CopyState::pending_repairs. Stores its
  // progress.
  void repair_pending_tables();
  void copy_missing_chunks();
  void leave_shared_scan();
  // For long work that takes no sync point.
  void run_disconnected(const std::function<void()>& work);

 private:
  struct RepairPass {
    TableList tables;
    ChunkPosition start;
  };
  void repair_tables(const Scope& suspect, const std::vector<RepairPass>& passes,
                     bool stores_progress);
  // Returns the number of rows that differ.
  std::int64_t mark_differences(const Scope& suspect, const RepairPass& pass, bool stores_progress,
                                const ByteCounter& on_bytes_read);
  void copy_with_shared_scan(SharedScan::Member& scan, CopyTarget& target);
  bool throttle_allows_work();
  void enforce_retained_wal_limit();

  const Config& config_;
  Progress& progress_;
  Throttle throttle_;
  std::unique_ptr<ReplicationStream> stream_;
  std::string snapshot_;
  Deadline next_wal_check_;
  Deadline last_sync_point_time_;
};

}  // namespace pgreshard
