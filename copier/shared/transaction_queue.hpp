#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>

#include "copier/shared/shared_row_transaction.hpp"

namespace pgreshard {

// The transactions that one copy has yet to apply. The reader never waits for it: past
// kMaxSharedRowBytes, the queue keeps only which tables changed. Thread-safe.
class TransactionQueue {
 public:
  using Entry = std::shared_ptr<const SharedRowTransaction>;

  struct Batch {
    SharedRowTransactions transactions;  // in commit order
    Lsn position;                        // all that committed before it have now been taken
  };

  // Each also records that every transaction before `position` has been pushed.
  void push(Entry transaction, Lsn position);
  void advance(Lsn position);

  // Both are interruptible. The first returns at `until`, or once the queue has a transaction.
  void wait_for_transaction(Deadline until);
  void wait_for_position(Lsn position);

  // Removes and returns the transactions whose id meets `is_due`.
  Batch take(const std::function<bool(std::uint32_t id)>& is_due);
  Batch take_all();

 private:
  void wait_until(Deadline until, const std::function<bool()>& condition);
  void discard_changes();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Entry> transactions_;
  std::size_t byte_count_ = 0;
  Lsn position_;
  bool awaits_position_ = false;
};

// A commit is decoded before it is visible, for as long as it waits for a synchronous standby. A
// server has far fewer sessions than this, so only the latest so many commits can be invisible.
inline constexpr std::size_t kMaxInvisibleCommits = 10000;

}  // namespace pgreshard
