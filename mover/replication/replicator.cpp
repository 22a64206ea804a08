#include "mover/replication/replicator.hpp"

#include <spdlog/spdlog.h>

#include <atomic>
#include <future>
#include <mutex>

#include "core/util/system/failpoint.hpp"
#include "core/util/system/interrupt.hpp"
#include "mover/monitors/wal_limits.hpp"
#include "mover/verification/verification.hpp"

namespace pgreshard {
namespace {

constexpr Duration kRoundLength{3000};
// An idle stream still checks the catalogs and advances its slot. This is shorter than the interval
// after which a walsender probes its server with a new connection.
constexpr Duration kIdleSyncPointInterval{3500};
constexpr std::int64_t kMaxSharedWal = kGigabyte;

// Runs `work` on another thread, and `periodic_step` on this one each second. If that throws, sets
// `is_cancelled` and waits for the work to end.
void run_with_periodic_step(const std::function<void(const std::atomic<bool>& is_cancelled)>& work,
                            const std::function<void()>& periodic_step) {
  std::atomic<bool> is_cancelled = false;
  std::future<void> running = start_task([&] { work(is_cancelled); });
  try {
    while (running.wait_for(std::chrono::seconds(1)) != std::future_status::ready) {
      periodic_step();
    }
  } catch (...) {
    is_cancelled = true;
    throw;
  }
  running.get();
}

}  // namespace

Replicator::Replicator(const Config& config, MoveId move, Progress& progress)
    : config_(config), progress_(progress), throttle_(config, move, progress) {}

Duration Replicator::catch_up() {
  const Clock::time_point started = Clock::now();
  enforce_retained_wal_limit();
  apply_until({.progress = [&](double fraction, std::int64_t bytes) {
    progress_.advance("replaying a backlog", fraction, bytes);
  }});
  const auto lag = std::chrono::ceil<Duration>(Clock::now() - started);
  progress_.set_lag(lag);
  return lag;
}

bool Replicator::is_idle() {
  return Clock::now() < last_sync_point_time_ + kIdleSyncPointInterval &&
         !stream_->may_have_changes();
}

void Replicator::apply_until(ReplayOptions options) {
  last_sync_point_time_ = Clock::now();
  snapshot_.clear();
  snapshot_ = stream_->apply_until_sync_point(std::move(options)).snapshot;
}

std::string Replicator::advance_to_next_sync_point() {
  while (true) {
    catch_up();
    if (throttle_allows_work()) {
      return snapshot_;
    }
    sleep_interruptibly(get_round_length() / 10);
  }
}

bool Replicator::throttle_allows_work() {
  return throttle_.allows_work(
      {&stream_->get_sync_points().source(), &stream_->get_sync_points().destination()});
}

Duration Replicator::get_round_length() const {
  return kRoundLength;
}

void Replicator::report_progress(const std::string& activity, double fraction, std::int64_t bytes) {
  progress_.advance(activity, fraction, bytes);
  throttle_.pace(bytes);
}

void Replicator::release_worker_sessions() {
  source().release_sessions();
  destination().release_sessions();
}

void Replicator::repair_rows(const Scope& suspect) {
  repair_tables(suspect, {{suspect.sharding_schema().with_role(TableRole::tenant), {}}}, false);
}

void Replicator::repair_pending_tables() {
  std::vector<RepairPass> passes(1);
  const auto& pending = stream_->state().pending_repairs;
  for (const ClassifiedTable* table : scope().sharding_schema().with_role(TableRole::tenant)) {
    const auto bounds = pending.find(table->name.quoted());
    if (bounds != pending.end() && bounds->second.empty()) {
      passes.front().tables.push_back(table);
    } else if (bounds != pending.end()) {
      passes.push_back({{table}, {bounds->first, bounds->second}});
    }
  }
  std::erase_if(passes, [](const RepairPass& pass) { return pass.tables.empty(); });
  repair_tables(Scope(stream_->scope()), passes, true);
}

std::int64_t Replicator::mark_differences(const Scope& suspect, const RepairPass& pass,
                                          bool stores_progress, const ByteCounter& on_bytes_read) {
  std::mutex mutex;
  std::int64_t row_count = 0;
  const auto store_progress = [&](const ChunkPosition& next) {
    if (const std::scoped_lock lock(mutex); stores_progress) {
      stream_->store_repair_progress(pass.tables, next.table, next.bounds);
    }
  };
  find_differences(
      config_, suspect, pass.tables, source(), destination(),
      [&](const ClassifiedTable& table) {
        return stream_->state().of(table).build_copied_rows_condition(table);
      },
      [&](const ClassifiedTable& table, const Keys& keys) {
        const std::scoped_lock lock(mutex);
        stream_->add_stale_keys(table, keys);
        row_count += std::ssize(keys);
      },
      on_bytes_read, {}, {pass.start, store_progress});
  store_progress({});
  return row_count;
}

void Replicator::repair_tables(const Scope& suspect, const std::vector<RepairPass>& passes,
                               bool stores_progress) {
  progress_.advance("comparing the copy, to repair it");
  stream_->begin_repair();
  std::int64_t rows = 0;
  release_worker_sessions();  // the comparison opens its own
  std::atomic<bool> may_read = throttle_allows_work();
  run_with_periodic_step(
      [&](const std::atomic<bool>& is_cancelled) {
        for (const RepairPass& pass : passes) {
          rows += mark_differences(suspect, pass, stores_progress, [&](std::int64_t bytes) {
            for (throttle_.pace(bytes); !may_read && !is_cancelled;) {
              sleep_interruptibly(Duration(100));
            }
            if (is_cancelled) {
              throw RestartRequired("the repair was cancelled, because replay failed");
            }
          });
        }
      },
      [&] {
        enforce_retained_wal_limit();
        stream_->apply_until_sync_point({.fetch_stale_rows = false});
        may_read = throttle_allows_work();
      });
  hit_failpoint("repair-compared");
  progress_.advance("repairing the copy");
  stream_->finish_repair();
  spdlog::info("from {} to {}: repaired {} rows that differed [repair.finished]",
               source().endpoint().name, destination().endpoint().name, rows);
}

void Replicator::copy_missing_chunks() {
  Backfill& backfill = stream_->backfill();
  CopyTarget target{backfill,
                    [&](std::int64_t bytes) {
                      progress_.add_bytes(bytes);
                      throttle_.pace(bytes);
                    },
                    [&](double fraction) { progress_.advance("copying", fraction); }};
  while (!backfill.complete()) {
    if (backfill.shared_scan != nullptr) {
      copy_with_shared_scan(*backfill.shared_scan, target);
    } else {
      const std::string snapshot = advance_to_next_sync_point();
      copy_round({&target}, snapshot, Clock::now() + get_round_length());
    }
    if (target.failure) {
      std::rethrow_exception(target.failure);
    }
  }
  leave_shared_scan();
}

void Replicator::copy_with_shared_scan(SharedScan::Member& scan, CopyTarget& target) {
  if (!throttle_allows_work()) {
    scan.leave_scan();
    advance_to_next_sync_point();
  }
  enforce_retained_wal_limit();
  const Clock::time_point started = Clock::now();
  apply_until({.snapshot = scan.gather(stream_->get_stream_config())});
  progress_.set_lag(std::chrono::ceil<Duration>(Clock::now() - started));
  scan.copy(target, snapshot_, get_round_length());
}

void Replicator::leave_shared_scan() {
  if (SharedScan::Member* scan = stream_->backfill().shared_scan) {
    scan->leave_scan();
  }
}

void Replicator::run_disconnected(const std::function<void()>& work) {
  stream_->get_sync_points().release_snapshot();
  run_with_periodic_step([&](const auto&) { work(); },
                         [&] {
                           stream_->disconnect();
                           enforce_retained_wal_limit();
                         });
}

void Replicator::enforce_retained_wal_limit() {
  if (Clock::now() < next_wal_check_) {
    return;
  }
  next_wal_check_ = Clock::now() + std::chrono::seconds(1);
  const std::int64_t bytes = enforce_wal_limit(config_, stream_->get_sync_points().source(),
                                               stream_->get_stream_config().slot);
  // One subscriber that has stopped reading must not make the shared slot exceed the WAL limit.
  stream_->detach_from_shared_slot(bytes >
                                   std::min(config_.move.max_retained_wal / 2, kMaxSharedWal));
  progress_.set_retained_wal(bytes);
  if (bytes > config_.move.max_retained_wal) {
    stream_->disconnect();
  }
}

}  // namespace pgreshard
