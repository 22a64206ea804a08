#include "mover/shared/shared_row_follower.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "copier/decode/sync_point.hpp"
#include "core/postgres/connection/transaction.hpp"
#include "core/util/system/interrupt.hpp"
#include "mover/shared/shared_rows.hpp"

namespace pgreshard {
namespace {

constexpr Duration kHeartbeatPeriod{1000};
constexpr Duration kMinFollowerRetryDelay{500};
constexpr Duration kMaxFollowerRetryDelay{8000};
constexpr Duration kConnectionWait{100};
constexpr int kIdleTimePerConflictRetry = 10;

// Returns the first of `connections` that is free. Meanwhile keeps the copy's session, and so its
// lock, from timing out.
SharedOrigin::Connection& acquire_origin_connection(
    std::initializer_list<SharedOrigin::Connection*> connections, SharedRowCopy& copy,
    std::unique_lock<std::timed_mutex>& lock) {
  while (true) {
    for (SharedOrigin::Connection* connection : connections) {
      if (lock = std::unique_lock(connection->mutex, kConnectionWait); lock.owns_lock()) {
        return *connection;
      }
    }
    copy.get_session().run("SELECT");
  }
}

Rows run_on_origin(SharedOrigin& origin, const std::string& sql) {
  const Uninterruptible keep_connection;  // it holds the stream's lock
  const std::scoped_lock lock(origin.control.mutex);
  return origin.control.session[0].run(sql);
}

}  // namespace

SharedOrigin::Connection::Connection(const Endpoint& origin)
    : session(origin, 1, {"pgreshard shared rows"}, kReaderSetup) {}

void SharedRowFollower::run() {
  std::string reported;
  for (Duration delay = kMinFollowerRetryDelay; !stop_requested();) {
    const Lsn before = position_;
    try {
      sleep_interruptibly(reported.empty() ? Duration(0) : delay);
      SharedRowCopy copy(config_, rows_, origin_.endpoint, target_);
      require_writable_copy(config_, copy.get_session(), rows_, target_);
      // This process has the stream's lock, so any other follower belongs to a suspended process.
      copy.get_session().run("SET application_name = 'pgreshard shared row stream'");
      terminate_shared_copy_writer(copy.get_session(), rows_.name);
      while (!copy.try_lock()) {
        sleep_interruptibly(kMinFollowerRetryDelay / 5);
      }
      if (is_deferred_by_migration(config_, target_)) {
        throw RestartRequired("`pgreshard migrate` has yet to run there [migrate.deferred]");
      }
      follow(copy);
    } catch (const std::exception& error) {
      if (!stop_requested() && std::exchange(reported, error.what()) != error.what()) {
        spdlog::warn("cannot update the {} on {}: {}", describe(rows_), target_.endpoint.name,
                     error.what());
      }
    }
    delay =
        before == position_ ? std::min(delay * 2, kMaxFollowerRetryDelay) : kMinFollowerRetryDelay;
  }
}

void SharedRowFollower::follow(SharedRowCopy& copy) {
  Deadline last_change;
  Deadline next_heartbeat;
  Deadline next_conflict_retry;
  while (true) {
    const Deadline now = Clock::now();
    const bool is_heartbeat = now >= next_heartbeat;
    if (is_heartbeat) {
      next_heartbeat = now + kHeartbeatPeriod;
      copy.refresh_is_needed();
    }
    const TransactionQueue::Batch batch = take_all_transactions();
    last_change = batch.transactions.empty() ? last_change : now;
    if (copy.needs_comparison() || (copy.has_conflicts() && now >= next_conflict_retry) ||
        ((is_heartbeat || batch.position != position_.load()) &&
         !copy.try_apply_values(batch.transactions, describe_position(batch)))) {
      copy.add_stale_keys(batch.transactions);
      const bool has_compared = copy.needs_comparison();
      apply_sync_point(copy);
      next_conflict_retry =
          Clock::now() +
          std::max<Clock::duration>(
              kHeartbeatPeriod,
              has_compared ? Duration(0) : kIdleTimePerConflictRetry * (Clock::now() - now));
    } else {
      position_ = batch.position;
    }
    oldest_unapplied_ = kNoDeadline;
    // A client reads home's position just after its commit, and then waits for it here. So the
    // position is stored at doubling intervals after each change.
    queue_.wait_for_transaction(std::min(
        next_heartbeat, Clock::now() + std::clamp<Clock::duration>(now - last_change, Duration(4),
                                                                   kHeartbeatPeriod)));
  }
}

TransactionQueue::Batch SharedRowFollower::take_all_transactions() {
  TransactionQueue::Batch batch = queue_.take_all();
  for (const auto& transaction : batch.transactions) {
    taken_.emplace_back(transaction->id, transaction->received_at);
    oldest_unapplied_ = std::min(oldest_unapplied_, transaction->received_at);
  }
  // A transaction id is ambiguous after two billion more, so an old one is assumed to be visible.
  while (!taken_.empty() && (taken_.size() > kMaxInvisibleCommits ||
                             Clock::now() > taken_.front().second + std::chrono::hours(1))) {
    taken_.pop_front();
  }
  return batch;
}

SharedCopyPosition SharedRowFollower::describe_position(
    const TransactionQueue::Batch& batch) const {
  const Deadline now = Clock::now();
  return {origin_.endpoint.name, batch.position,
          origin_.decoding_lag.load() +
              std::chrono::ceil<Duration>(now - std::min(now, oldest_unapplied_))};
}

void SharedRowFollower::apply_sync_point(SharedRowCopy& copy) {
  for (bool is_written = false; !is_written;) {
    wait_until_taken_are_visible(copy);
    std::unique_lock<std::timed_mutex> lock;
    SharedOrigin::Connection* connection = nullptr;
    if (copy.needs_comparison()) {
      connection = &acquire_origin_connection({&origin_.for_comparisons}, copy, lock);
      copy.compare("", [&] { copy.add_stale_keys(take_all_transactions().transactions); });
      wait_until_taken_are_visible(copy);
    }
    copy.begin_write();
    if (connection == nullptr) {
      connection = &acquire_origin_connection({&origin_.for_sync_points, &origin_.for_comparisons},
                                              copy, lock);
    }
    try {
      is_written = try_write_at_sync_point(copy, connection->session[0]);
    } catch (...) {
      connection->session.release_sessions();  // it may be in the middle of a COPY
      throw;
    }
    if (connection == &origin_.for_comparisons) {
      connection->session.release_sessions();
    }
  }
}

// Once the marker has arrived, the queue has every transaction that the snapshot shows.
bool SharedRowFollower::try_write_at_sync_point(SharedRowCopy& copy, Session& origin) {
  const Transaction snapshot(origin, kBeginSnapshot);
  const Rows taken = origin.run("SELECT pg_current_snapshot(), pg_current_wal_insert_lsn()");
  const Visibility visibility(taken.front().view(0));
  if (!serves_origin(origin, rows_)) {
    throw RestartRequired(fmt::format("{} is no longer their origin", origin.name()));
  }
  run_on_origin(origin_, kEmitMarker);
  queue_.wait_for_position(Lsn::parse(taken.front().view(1)));
  const TransactionQueue::Batch batch =
      queue_.take([&](std::uint32_t id) { return visibility.shows(id); });
  copy.add_stale_keys(batch.transactions);
  if (!copy.write(origin, describe_position(batch))) {
    return false;
  }
  position_ = batch.position;
  return true;
}

// Otherwise a fetch could undo a change that was applied, or miss one that was not.
void SharedRowFollower::wait_until_taken_are_visible(SharedRowCopy& copy) {
  for (Duration delay{1}; !taken_.empty(); delay = std::min(delay * 2, kHeartbeatPeriod)) {
    const Visibility visibility(
        run_on_origin(origin_, "SELECT pg_current_snapshot()").front().view(0));
    std::erase_if(taken_,
                  [&](const auto& transaction) { return visibility.shows(transaction.first); });
    if (!taken_.empty()) {
      copy.get_session().run("SELECT");
      sleep_interruptibly(delay);
    }
  }
}

}  // namespace pgreshard
