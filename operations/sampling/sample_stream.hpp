#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>

#include "core/config/config.hpp"
#include "core/postgres/replication/walsender.hpp"
#include "operations/sampling/sample_analyzer.hpp"
#include "operations/sampling/sample_publications.hpp"

namespace pgreshard {

// Feeds home's change stream to a SampleAnalyzer, through a temporary slot.
//
// The analyzer needs a snapshot that precedes the changes, and a long one would hold back vacuum.
// So two sessions alternate. Once a second the idle one takes a snapshot, and a marker is written
// to the WAL after it. When the marker arrives, every transaction that this snapshot shows has been
// delivered, and it replaces the older one.
class SampleStream {
 public:
  // The longest time that a marker may take to arrive.
  static constexpr std::chrono::minutes kMaxLag{4};

  // `control` must outlive it. The slot exists on return.
  SampleStream(const Config& config, Session& control,
               const std::shared_ptr<const ShardingSchema>& sharding_schema, Duration duration);
  ~SampleStream();
  SampleStream(const SampleStream&) = delete;
  SampleStream& operator=(const SampleStream&) = delete;

  // Delivers the transactions that commit within the duration, and calls `on_progress` with the
  // fraction of it that has passed. Throws PermanentError if the stream falls behind by more than
  // kMaxLag or move.max_retained_wal.
  void run(SampleAnalyzer& analyzer, const std::function<void(double fraction)>& on_progress);

 private:
  struct Marker {
    Lsn position;
    Deadline written_at;
  };

  Marker write_marker();
  void poll_server(Deadline end);
  // Returns true at the end of the sample.
  bool handle_commit(const pgoutput::Commit& commit, SampleAnalyzer& analyzer);

  const Config& config_;
  Session& control_;
  Duration duration_;
  std::optional<SamplePublications> publications_;
  std::optional<Walsender> walsender_;
  std::array<OwnerSnapshot, 2> snapshots_;
  std::size_t current_snapshot_ = 0;
  std::optional<Marker> snapshot_marker_;
  std::optional<Marker> end_marker_;
};

}  // namespace pgreshard
