#include "copier/apply/replayer.hpp"

#include <algorithm>
#include <utility>

#include "core/util/system/interrupt.hpp"

namespace pgreshard {
namespace {

// Two batches are in memory at once. A transaction that is larger goes to the destination in
// parts, which commit together.
constexpr std::size_t kBatchBytes = 24 * kMegabyte;
constexpr std::size_t kMaxBatchBytes = 32 * kMegabyte;
constexpr std::size_t kMinParallelBatchBytes = kMegabyte;
// An idle tenant's position is stored, and the slot advanced: after the first interval if the
// source has written kMinIdleStoreWal, and otherwise after the second.
constexpr Duration kMinIdleStoreInterval{500};
constexpr Duration kMaxIdleStoreInterval{15'000};
constexpr std::uint64_t kMinIdleStoreWal = kMegabyte / 16;
constexpr Duration kPingInterval{1000};

}  // namespace

Replayer::Replayer(const StreamConfig& stream_config, const Scope& scope, CopyState& state,
                   SyncPointFactory& sync_points, CrossTenantReferenceMonitor& reference_monitor,
                   SharedSlot::Subscriber* subscriber)
    : scope_(scope),
      state_(state),
      reader_(stream_config, scope.sharding_schema(), state.stream->position, sync_points.source(),
              subscriber, state.fingerprint.value().skipped_until),
      writer_(stream_config, scope, state, sync_points.snapshot_session(), reference_monitor) {}

void Replayer::apply_until(const SyncPoint& sync_point, const ReplayOptions& options) {
  const DeadlineGuard limit(writer_.get_primary_session(), options.deadline);
  choose_modes(options);
  next_ping_ = options.deadline == kNoDeadline ? Clock::now() + kPingInterval : kNoDeadline;
  const Lsn start = reader_.position().next;
  const auto on_change = [&](std::size_t table, Lsn commit, const pgoutput::Change& change) {
    record(table, commit, change);
    keep_sessions_alive();
    if (batch_bytes_ >= kMaxBatchBytes) {
      write_in_background(false, options);
    }
  };
  Lsn reported = start;
  const auto between_transactions = [&] {
    keep_sessions_alive();
    if (all_copied_ && options.deadline == kNoDeadline && writer_.get_key_filter().needs_load()) {
      load_key_filter();
    }
    if (batch_bytes_ >= kBatchBytes) {
      write_in_background(!options.atomic, options);
    }
    const Lsn now = reader_.position().next;
    if (options.progress && now.value >= reported.value + 8 * kMegabyte && now < sync_point.mark) {
      options.progress(static_cast<double>(now.value - start.value) /
                           static_cast<double>(sync_point.mark.value - start.value),
                       static_cast<std::int64_t>(now.value - std::exchange(reported, now).value));
    }
  };
  try {
    reader_.deliver(sync_point, options.deadline, {on_change, between_transactions});
    finish(options);
  } catch (...) {
    background_ = {};
    throw;
  }
  reader_.finish_round();
}

void Replayer::choose_modes(const ReplayOptions& options) {
  const auto& tables = scope_.sharding_schema().tables;
  modes_.assign(tables.size(), TableReplay::Mode::skip);
  table_positions_.assign(tables.size(), nullptr);
  all_copied_ = !state_.stream->needs_repair;
  const auto& refetched_until = state_.fingerprint.value().refetched_until;
  for (std::size_t i = 0; i < tables.size(); ++i) {
    if (tables[i].role != TableRole::tenant) {
      continue;
    }
    const TableState& table = state_.of(tables[i]);
    table_positions_[i] = &table.position;
    all_copied_ = all_copied_ && table.complete();
    if (!table.copied.empty()) {
      const auto refetched = refetched_until.find(tables[i].name.quoted());
      const bool may_be_rejected =
          refetched != refetched_until.end() &&
          reader_.position().get_first_missing_lsn().value < refetched->second;
      modes_[i] = table.complete() && !state_.stream->needs_repair && !may_be_rejected
                      ? writer_.replay(i).best_mode()
                      : TableReplay::Mode::refetch;
    }
  }
  if (!all_copied_) {
    clear_key_filter();
  }
  // Where some tables must wait for a later sync point, all do, or children would lack their
  // parents.
  if (options.atomic && !options.fetch_stale_rows &&
      std::ranges::contains(modes_, TableReplay::Mode::refetch)) {
    std::ranges::replace(modes_, TableReplay::Mode::direct, TableReplay::Mode::refetch);
  }
}

void Replayer::record(std::size_t table, Lsn commit, const pgoutput::Change& change) {
  if (modes_[table] == TableReplay::Mode::skip || table_positions_[table]->includes(commit)) {
    return;
  }
  ChangeSet& changes = batch_[table];
  batch_bytes_ -= changes.bytes();
  writer_.replay(table).record(change, scope_, modes_[table], changes);
  batch_bytes_ += changes.bytes();
}

void Replayer::write_in_background(bool commit, const ReplayOptions& options) {
  wait_for_background_write();
  keep_sessions_alive();
  std::erase_if(batch_, [](const auto& table) { return table.second.entries().empty(); });
  batch_bytes_ = 0;
  background_ =
      start_task([this, commit, in_parallel = !options.atomic, batch = std::exchange(batch_, {}),
                  stream = get_stream_state()]() -> std::optional<Position> {
        writer_.write(batch, in_parallel);
        if (!commit) {
          return std::nullopt;
        }
        writer_.commit(stream);
        return stream.position;
      });
}

void Replayer::wait_for_background_write() {
  if (background_.valid()) {
    if (const std::optional<Position> stored = background_.get()) {
      reader_.confirm(*stored);
    }
  }
}

// The snapshot's session is idle until the sync point is reached, and a writer's is idle while the
// stream has only other tenants' changes. Neither may time out while replay makes progress.
void Replayer::keep_sessions_alive() {
  if (Clock::now() < next_ping_ ||
      (background_.valid() && background_.wait_for(Duration(0)) != std::future_status::ready)) {
    return;
  }
  wait_for_background_write();
  writer_.ping_sessions();
  next_ping_ = Clock::now() + kPingInterval;
}

void Replayer::load_key_filter() {
  wait_for_background_write();
  if (writer_.has_uncommitted()) {
    return;
  }
  writer_.get_key_filter().load(writer_.get_primary_session(), scope_);
  for (const auto& [table, changes] : batch_) {
    writer_.replay(table).add_to_filter(changes);
  }
}

void Replayer::finish(const ReplayOptions& options) {
  wait_for_background_write();
  const bool is_parallel = writer_.has_uncommitted() || batch_bytes_ >= kMinParallelBatchBytes;
  if (!options.fetch_stale_rows || (is_parallel && !options.atomic)) {
    write_in_background(true, options);
    wait_for_background_write();
    if (!options.fetch_stale_rows || !state_.has_stale_keys) {
      return;
    }
  }
  std::erase_if(batch_, [](const auto& table) { return table.second.entries().empty(); });
  // A chunk may be copied only at a stored position, or its dropped changes would come again.
  if (batch_.empty() && !state_.has_stale_keys && !writer_.has_uncommitted() && all_copied_ &&
      (!is_idle_store_due() || options.deadline != kNoDeadline)) {
    return;
  }
  writer_.resolve(std::exchange(batch_, {}));
  batch_bytes_ = 0;
  writer_.commit(get_stream_state());
  reader_.confirm(reader_.position());
  last_store_ = Clock::now();
  stored_lsn_ = reader_.position().next;
}

bool Replayer::is_idle_store_due() const {
  const bool has_advanced = reader_.position().next.value >= stored_lsn_.value + kMinIdleStoreWal;
  return Clock::now() >=
         last_store_ + (has_advanced ? kMinIdleStoreInterval : kMaxIdleStoreInterval);
}

StreamState Replayer::get_stream_state() const {
  return {reader_.position(), state_.stream->needs_repair};
}

}  // namespace pgreshard
