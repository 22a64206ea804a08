#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "core/directory/budget/reservations.hpp"
#include "core/directory/directory.hpp"
#include "core/directory/moves/moves.hpp"
#include "core/util/errors.hpp"

namespace pgreshard {

class LeaseTaken : public RetryableError {
 public:
  explicit LeaseTaken(std::string message) : RetryableError("lease.held", std::move(message)) {}
};

// Throws RetryableError unless `is_held`: the outcome of a statement that is conditional on
// `token`.
void require_lease(bool is_held, FencingToken token);

// The exclusive right to run one move. A thread renews it, and publishes the move's progress with
// each renewal. It can be acquired at once if its holder dies, and after 4 s if it freezes. The
// lease alone protects nothing: each write checks its fencing token on the server that it writes
// to.
class Lease {
 public:
  enum class AcquireMode {
    preempt,        // requests that the holder yield it when idle
    preempt_later,  // the same, but only after ten minutes
    wait,           // waits until it is neither held nor requested
    try_once,       // throws LeaseTaken if it is held or requested
  };

  // Blocks until the lease is acquired. Does not request it during the first `preemption_delay`.
  Lease(const Config& config, MoveId move, AcquireMode acquire_mode,
        Duration preemption_delay = {});
  ~Lease();
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;

  [[nodiscard]] FencingToken get_fencing_token() const { return token_; }
  [[nodiscard]] bool is_release_requested() const { return is_release_requested_; }
  [[nodiscard]] bool is_lost() const { return is_lost_; }
  // Whether `migrate` has suspended the moves; see core/directory/schema_migration.hpp.
  [[nodiscard]] bool is_migration_pending() const { return is_migration_pending_; }
  // Stopped when the lease is lost, or an abort or a migration begins after it was acquired.
  [[nodiscard]] std::stop_token get_stop_token() const { return stop_source_.get_token(); }

  void publish(const MoveProgress& progress);

  // Reserves the move's connections until the lease is destroyed, if they are free.
  Admission try_reserve_connections(const ConnectionRequest& request);
  // 0 until that has succeeded.
  [[nodiscard]] int get_reserved_parallelism() const { return reserved_parallelism_; }
  // Runs `work` on the lease's own connection, whose locks end with the lease. Delays renewal.
  void run_in_session(const std::function<void(Directory&)>& work);

 private:
  bool try_acquire(bool has_priority);
  void renew_until_stopped(const std::stop_token& stop);
  void renew();

  std::mutex directory_mutex_;
  Directory directory_;
  int reserved_parallelism_ = 0;
  FencingToken token_;
  std::atomic<bool> is_release_requested_ = false;
  std::atomic<bool> is_lost_ = false;
  std::atomic<bool> is_migration_pending_ = false;
  std::stop_source stop_source_;
  int abort_count_ = 0;  // tenants whose goal is `aborted`, at the last renewal
  std::mutex mutex_;
  MoveProgress progress_;
  std::jthread renewer_;
};

}  // namespace pgreshard
