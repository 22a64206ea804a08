#pragma once

#include <memory>
#include <optional>

#include "copier/apply/replayer.hpp"
#include "copier/backfill/backfill.hpp"
#include "copier/decode/sync_point.hpp"

namespace pgreshard {

// Replicates a scope from its source to its destination, one sync point at a time. All of its state
// is stored on the destination: after any exception, destroy it and construct a new one.
class ReplicationStream {
 public:
  struct Events {
    std::function<void()> before_new_stream;
    std::function<void(const std::string& reason)> waiting;
    // Called after a sync point is taken and before it is applied. May change the scope and the
    // options.
    std::function<void(ReplayOptions&)> on_sync_point;
    // Only for a stream in a wave. The first returns the name of a slot that is not shared.
    std::function<std::string()> take_own_slot;
    std::function<void()> leave_wave;
  };

  // The stream's memberships in its wave's shared slot and scan, while one process runs the wave.
  struct SharedSource {
    SharedSlot::Subscriber* subscriber;
    SharedScan::Member* scan;
  };

  // `sync_points` must be older than the sharding schema.
  ReplicationStream(StreamConfig stream_config, Scope scope,
                    std::unique_ptr<SyncPointFactory> sync_points, Events events,
                    SharedSource shared_source = {});

  // Must be called first. Fences earlier lease holders out, and creates a new slot unless the
  // stored position can be resumed. With `reuse_existing_rows`, the destination may already have an
  // old copy.
  void open(bool reuse_existing_rows);

  [[nodiscard]] const Scope& scope() const { return scope_; }
  [[nodiscard]] const StreamConfig& get_stream_config() const { return stream_config_; }
  [[nodiscard]] const CopyState& state() const { return state_; }
  SessionPool& source() { return source_; }
  SessionPool& destination() { return destination_; }
  SyncPointFactory& get_sync_points() { return *sync_points_; }
  Backfill& backfill() { return backfill_; }
  CrossTenantReferenceMonitor& get_reference_monitor() { return reference_monitor_; }

  // Brings the destination to a new sync point. With a deadline, it also locks the tables on both
  // sides against schema changes, until get_sync_points().unlock_tables().
  const SyncPoint& apply_until_sync_point(ReplayOptions options);

  // False if a new sync point would apply nothing that the source has streamed so far.
  [[nodiscard]] bool may_have_changes() { return !replayer_ || replayer_->may_have_changes(); }

  // Makes this object usable again after apply_until_sync_point() threw TimedOut, from the stored
  // position. A copy in a wave continues on a slot of its own.
  void resume_after_timeout();

  // These tenants' changes are no longer replayed.
  void release(const Tenants& tenants);
  // Rows that enter the scope must be as of the last sync point, except for stale keys; or be
  // repaired.
  void change_scope(Scope scope);
  // Another session has stored stale keys for this stream.
  void expect_stale_keys() { state_.has_stale_keys = true; }
  // Stops using the shared slot: always if `force`, otherwise only if the slot has detached this
  // subscriber.
  void detach_from_shared_slot(bool force);
  // Frees the walsender before a long time without sync points.
  void disconnect();

  // Repair: while it is needed, replay only collects the keys that change. Begin it, add the keys
  // of the rows that differ, record the progress, all from one thread at a time, and then finish.
  [[nodiscard]] bool needs_repair() const { return state_.stream->needs_repair; }
  // Makes every table that has copied rows pending, from its start.
  void request_full_repair();
  void begin_repair();
  // Of the pending `tables`, those that sort before `next_table` are compared, or all if that is
  // empty. `bounds` are those of the remaining chunks of `next_table`.
  void store_repair_progress(const std::vector<const ClassifiedTable*>& tables,
                             const std::string& next_table, const std::vector<std::string>& bounds);
  void add_stale_keys(const ClassifiedTable& table, const Keys& keys);
  void finish_repair();

  // Copies every row without a tenant that the copied rows reference and the destination lacks.
  void copy_all_referenced_rows();

 private:
  [[nodiscard]] std::optional<std::string> find_resync_reason(const StreamFingerprint& fingerprint);
  void replace_stream(bool reuse_existing_rows, const std::string& timeline_statement);
  void resume_stream(const StreamFingerprint& fingerprint, const std::string& timeline_statement);
  [[nodiscard]] std::string build_full_repair_sql();
  [[nodiscard]] StreamFingerprint monitor_tables() {
    return sync_points_->monitor_tables(scope_.sharding_schema(), stream_config_.publication);
  }
  Lsn start_stream();
  void take_sync_point(ReplayOptions& options);
  void store(const std::string& statements);

  StreamConfig stream_config_;
  Scope scope_;
  std::unique_ptr<SyncPointFactory> sync_points_;
  SessionPool source_;
  SessionPool destination_;
  SessionPool stale_key_writer_;
  CopyState state_;
  Backfill backfill_;
  Events events_;
  SharedSlot::Subscriber* subscriber_;
  CrossTenantReferenceMonitor reference_monitor_;
  std::optional<Replayer> replayer_;
  std::optional<SyncPoint> sync_point_;
  bool broken_ = false;
};

}  // namespace pgreshard
