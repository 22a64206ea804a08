#include "copier/shared/transaction_queue.hpp"

#include <algorithm>
#include <ranges>

#include "core/util/system/interrupt.hpp"

namespace pgreshard {

void TransactionQueue::push(Entry transaction, Lsn position) {
  {
    const std::scoped_lock lock(mutex_);
    byte_count_ += transaction->byte_count;
    transactions_.push_back(std::move(transaction));
    position_ = position;
    if (byte_count_ > kMaxSharedRowBytes) {
      discard_changes();
    }
  }
  changed_.notify_one();
}

void TransactionQueue::advance(Lsn position) {
  const std::scoped_lock lock(mutex_);
  position_ = std::max(position_, position);
  if (awaits_position_) {
    changed_.notify_one();
  }
}

void TransactionQueue::wait_for_transaction(Deadline until) {
  wait_until(until, [&] { return !transactions_.empty(); });
}

void TransactionQueue::wait_for_position(Lsn position) {
  wait_until(kNoDeadline, [&] {
    awaits_position_ = position_ < position;
    return !awaits_position_;
  });
}

TransactionQueue::Batch TransactionQueue::take(const std::function<bool(std::uint32_t)>& is_due) {
  const std::scoped_lock lock(mutex_);
  Batch batch;
  std::erase_if(transactions_, [&](const Entry& transaction) {
    if (!is_due(transaction->id)) {
      return false;
    }
    byte_count_ -= transaction->byte_count;
    batch.transactions.push_back(transaction);
    return true;
  });
  batch.position = transactions_.empty() ? position_ : transactions_.front()->commit;
  return batch;
}

TransactionQueue::Batch TransactionQueue::take_all() {
  return take([](std::uint32_t) { return true; });
}

void TransactionQueue::wait_until(Deadline until, const std::function<bool()>& condition) {
  constexpr Duration kInterruptInterval{100};
  std::unique_lock lock(mutex_);
  do {
    check_interrupt();
  } while (
      !changed_.wait_until(lock, std::min(until, Clock::now() + kInterruptInterval), condition) &&
      Clock::now() < until);
}

// The first transaction stands for those that are removed, which are all visible.
void TransactionQueue::discard_changes() {
  SharedRowTransaction merged{.commit = transactions_.front()->commit,
                              .received_at = transactions_.front()->received_at,
                              .needs_sync_point = true};
  std::deque<Entry> remaining;
  for (const Entry& transaction : transactions_ | std::views::reverse) {
    SharedRowTransaction summary{transaction->id,
                                 transaction->commit,
                                 transaction->received_at,
                                 {},
                                 transaction->tables_to_compare,
                                 true};
    for (const SharedRowChange& change : transaction->changes) {
      summary.tables_to_compare.insert(change.table);
    }
    if (remaining.size() < kMaxInvisibleCommits) {
      remaining.push_front(std::make_shared<SharedRowTransaction>(std::move(summary)));
    } else {
      merged.id = merged.id == 0 ? summary.id : merged.id;
      merged.tables_to_compare.merge(summary.tables_to_compare);
    }
  }
  if (merged.id != 0) {
    remaining.push_front(std::make_shared<SharedRowTransaction>(std::move(merged)));
  }
  transactions_ = std::move(remaining);
  byte_count_ = transactions_.size() * sizeof(SharedRowTransaction);
}

}  // namespace pgreshard
