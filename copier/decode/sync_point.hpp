#pragma once

#include <string>

#include "copier/fingerprints/stream_fingerprint.hpp"
#include "copier/stream_config.hpp"
#include "core/ownership/sharding_schema.hpp"
#include "core/postgres/replication/snapshot.hpp"

namespace pgreshard {

// `local`, because the marker must not wait for a synchronous standby that has stalled.
inline constexpr const char* kEmitMarker =
    "BEGIN; SET LOCAL synchronous_commit = local; "
    "SELECT pg_logical_emit_message(true, 'pgreshard_point', ''); COMMIT;";

// An exported snapshot of the source, and an LSN after every transaction that the snapshot shows. A
// marker message commits after that LSN, so the stream is guaranteed to reach it.
struct SyncPoint {
  std::string snapshot;  // exported; valid until the next sync point or release_snapshot()
  Visibility visibility;
  Lsn mark;
  Lsn marker_flushed;
};

// Takes sync points, and checks both catalogs for changes that the stream does not report.
class SyncPointFactory {
 public:
  // Records the fingerprints of both schemas. Construct it before reading the ShardingSchema, so
  // that a change between the two is detected.
  explicit SyncPointFactory(const StreamConfig& stream_config);

  // Replaces the sessions that have been closed, as a cancelled statement may do.
  void reconnect(const StreamConfig& stream_config);

  // From now on, also watch how these tables are stored and published. Returns their fingerprint.
  StreamFingerprint monitor_tables(const ShardingSchema& sharding_schema,
                                   const std::string& publication);
  // The same for all that watch one publication in one state of the source's catalog.
  [[nodiscard]] std::string source_fingerprint() const {
    return on_source_.shape + on_source_.storage;
  }
  // After monitor_tables(): what release 0.2.0 would have stored for the same catalogs.
  std::string read_format1_fingerprint();

  // Throws RestartRequired if a catalog has changed. With `lock_tables`, none can until
  // unlock_tables(). The sync point shows what `snapshot` does, unless that is empty.
  SyncPoint take(bool lock_tables, Deadline deadline, const std::string& snapshot);
  void require_unchanged();
  void release_snapshot() noexcept { snapshot_holder_.rollback(); }
  void unlock_tables() noexcept;

  // Sessions for short statements. snapshot_session() reads in the last sync point's snapshot.
  Session& source() { return source_; }
  Session& destination() { return destination_; }
  Session& snapshot_session() { return snapshot_holder_; }

 private:
  struct CatalogState {
    std::string version;  // while it is unchanged, so are the other two
    std::string shape;
    std::string storage;
  };
  std::pair<CatalogState, CatalogState> read_catalog_states();
  // Returns the source's flushed LSN, as of after the statements `on_source` and `on_both`.
  Lsn compare_catalogs(const std::string& on_source, const std::string& on_both);
  void require_same_shapes(const CatalogState& source, const CatalogState& destination) const;

  std::string publications_ = "{}";
  Session source_;
  Session destination_;
  Session snapshot_holder_;
  std::string watched_tables_ = "{}";
  std::string lock_statement_;
  std::string ownership_;
  CatalogState on_source_;
  CatalogState on_destination_;
};

}  // namespace pgreshard
