#pragma once

#include <atomic>
#include <deque>
#include <mutex>

#include "copier/shared/transaction_queue.hpp"
#include "core/postgres/connection/session_pool.hpp"
#include "mover/shared/shared_row_copy.hpp"

namespace pgreshard {

// The connections to the origin that the followers of one stream share, whatever their number.
struct SharedOrigin {
  struct Connection {
    explicit Connection(const Endpoint& origin);
    std::timed_mutex mutex;
    SessionPool session;
  };

  explicit SharedOrigin(const Endpoint& origin)
      : endpoint(origin), control(origin), for_sync_points(origin), for_comparisons(origin) {}

  Endpoint endpoint;
  Connection control;  // for single statements
  Connection for_sync_points;
  Connection for_comparisons;          // and for sync points while a slow shard has the other
  std::atomic<Duration> decoding_lag;  // of the stream's reader
};

// Keeps one copy in step with a stream, on the calling thread.
class SharedRowFollower {
 public:
  SharedRowFollower(const Config& config, const SharedRowSet& rows, SharedOrigin& origin,
                    SharedRowTarget target)
      : config_(config), rows_(rows), origin_(origin), target_(std::move(target)) {}

  TransactionQueue& get_queue() { return queue_; }
  // The copy has every transaction before this. Thread-safe.
  [[nodiscard]] Lsn get_position() const { return position_; }

  // Returns when it is interrupted. Logs any other error, and starts again with a comparison.
  void run();

 private:
  void follow(SharedRowCopy& copy);
  TransactionQueue::Batch take_all_transactions();
  [[nodiscard]] SharedCopyPosition describe_position(const TransactionQueue::Batch& batch) const;
  void apply_sync_point(SharedRowCopy& copy);
  bool try_write_at_sync_point(SharedRowCopy& copy, Session& origin);
  void wait_until_taken_are_visible(SharedRowCopy& copy);

  const Config& config_;
  const SharedRowSet& rows_;
  SharedOrigin& origin_;
  SharedRowTarget target_;
  TransactionQueue queue_;
  std::atomic<Lsn> position_;
  // The transactions that were taken from the queue before a snapshot was known to show them.
  std::deque<std::pair<std::uint32_t, Deadline>> taken_;
  Deadline oldest_unapplied_ = kNoDeadline;
};

}  // namespace pgreshard
