#include "operations/sampling/sample_stream.hpp"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <algorithm>

#include "core/postgres/replication/slot.hpp"
#include "core/util/system/failpoint.hpp"
#include "core/util/system/interrupt.hpp"

namespace pgreshard {
namespace {

constexpr std::chrono::seconds kSampleSlotTimeout{30};
constexpr std::chrono::seconds kSampleSlotDropTimeout{5};
constexpr std::chrono::seconds kSamplePollInterval{1};
// Covers the waits for locks and for the slot, and the lag at the end.
constexpr std::chrono::minutes kSampleLifetimeMargin{15};

SessionOptions get_sample_session_options() {
  return {"pgreshard sample"};
}

}  // namespace

SampleStream::SampleStream(const Config& config, Session& control,
                           const std::shared_ptr<const ShardingSchema>& sharding_schema,
                           Duration duration)
    : config_(config),
      control_(control),
      duration_(duration),
      snapshots_{
          OwnerSnapshot(config.default_home(), get_sample_session_options(), sharding_schema),
          OwnerSnapshot(config.default_home(), get_sample_session_options(), sharding_schema)} {
  Walsender& walsender = walsender_.emplace(config.default_home(), get_sample_session_options());
  // A slot cannot use a publication that is newer than its position.
  const SamplePublications& publications =
      publications_.emplace(config.default_home(), get_sample_session_options(), control,
                            *sharding_schema, duration + kSampleLifetimeMargin);
  try {
    walsender.create_temporary_slot(publications.get_name(), Clock::now() + kSampleSlotTimeout);
  } catch (const TimedOut&) {
    throw RetryableError(
        "sample.blocked",
        fmt::format("cannot sample the writes of {} until its long writing transactions have ended",
                    control.name()));
  }
}

SampleStream::~SampleStream() {
  const Uninterruptible uninterruptible;
  walsender_.reset();
  try {
    // The server drops the slot after the disconnection. The next command may need a free one.
    const DeadlineGuard timeout(control_, Clock::now() + kSampleSlotDropTimeout);
    terminate_slot_reader(control_, publications_.value().get_name());
  } catch (const std::exception& error) {
    spdlog::debug("{}", error.what());
  }
}

void SampleStream::run(SampleAnalyzer& analyzer,
                       const std::function<void(double fraction)>& on_progress) {
  Walsender& walsender = walsender_.value();
  const std::string& name = publications_.value().get_name();
  snapshots_.at(current_snapshot_).refresh();
  analyzer.set_snapshot(snapshots_.at(current_snapshot_));
  hit_failpoint("sample-started");
  const Deadline start = Clock::now();
  const Deadline end = start + duration_;
  walsender.start_streaming(name, name, Lsn{});
  spdlog::info("sampling the writes on {} for {}", control_.name(), format_duration(duration_));

  for (Deadline next_poll = std::min(start + kSamplePollInterval, end);;) {
    if (const auto bytes = walsender.read_message(next_poll)) {
      const pgoutput::Message message = pgoutput::parse(*bytes);
      analyzer.add_message(message);
      const auto* commit = std::get_if<pgoutput::Commit>(&message);
      if (commit != nullptr && handle_commit(*commit, analyzer)) {
        return;
      }
    }
    if (const Deadline now = Clock::now(); now >= next_poll) {
      poll_server(end);
      on_progress(std::chrono::duration<double>(now - start) / duration_);
      next_poll = std::min(now + kSamplePollInterval, end_marker_ ? kNoDeadline : end);
    }
  }
}

SampleStream::Marker SampleStream::write_marker() {
  const Rows rows = control_.run(
      "BEGIN; SET LOCAL synchronous_commit = local; "
      "SELECT pg_logical_emit_message(true, 'pgreshard', '{\"purpose\": \"sample\"}'); COMMIT");
  return {Lsn::parse(rows.front().view(0)), Clock::now()};
}

void SampleStream::poll_server(Deadline end) {
  check_interrupt();
  SamplePublications& publications = publications_.value();
  publications.require_active();
  const std::int64_t retained_bytes =
      find_slot(control_, publications.get_name()).value_or(SlotState{}).retained_bytes;
  walsender_.value().postpone_probe();
  if (retained_bytes > config_.move.max_retained_wal) {
    throw PermanentError(
        "sample.incomplete",
        fmt::format("the slot retained {} of WAL, more than move.max_retained_wal",
                    format_bytes(retained_bytes)),
        "sample when the write rate is lower and no long transaction is open, or raise the limit");
  }
  if (const std::optional<Marker> oldest = snapshot_marker_ ? snapshot_marker_ : end_marker_;
      oldest && Clock::now() > oldest->written_at + kMaxLag) {
    throw PermanentError(
        "sample.incomplete",
        fmt::format("the change stream lagged by more than {}", format_duration(kMaxLag)),
        "sample when the write rate is lower");
  }
  if (end_marker_) {
    return;
  }
  if (Clock::now() >= end) {
    end_marker_ = write_marker();
  } else if (!snapshot_marker_) {
    snapshots_.at(1 - current_snapshot_).refresh();
    snapshot_marker_ = write_marker();
  }
}

bool SampleStream::handle_commit(const pgoutput::Commit& commit, SampleAnalyzer& analyzer) {
  if (end_marker_ && commit.commit >= end_marker_->position) {
    analyzer.flush();
    return true;
  }
  if (snapshot_marker_ && commit.commit >= snapshot_marker_->position) {
    snapshot_marker_.reset();
    current_snapshot_ = 1 - current_snapshot_;
    analyzer.set_snapshot(snapshots_.at(current_snapshot_));
    snapshots_.at(1 - current_snapshot_).release();
    walsender_.value().confirm(commit.end);
  }
  return false;
}

}  // namespace pgreshard
