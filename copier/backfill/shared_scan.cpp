#include "copier/backfill/shared_scan.hpp"

#include <algorithm>

#include "copier/backfill/backfill.hpp"
#include "core/postgres/replication/snapshot.hpp"
#include "core/util/system/interrupt.hpp"

namespace pgreshard {
namespace {

constexpr Duration kGatherTimeout{3000};

bool has_same_chunks(const CopyState& one, const CopyState& other) {
  return std::ranges::equal(one.tables, other.tables, [](const auto& left, const auto& right) {
    return left.first == right.first && left.second.range_column == right.second.range_column &&
           left.second.chunks.bounds == right.second.chunks.bounds;
  });
}

}  // namespace

SharedScan::Member::Member(std::shared_ptr<SharedScan> scan) : scan_(std::move(scan)) {
  const std::scoped_lock lock(scan_->mutex_);
  scan_->members_.push_back(this);
}

SharedScan::Member::~Member() {
  const std::scoped_lock lock(scan_->mutex_);
  std::erase(scan_->members_, this);
  leave_round();
}

KeyChunks SharedScan::Member::chunks(const std::string& identity,
                                     const std::function<KeyChunks(const Tenants&)>& split_table) {
  std::unique_lock lock(scan_->mutex_);
  TableChunks& known = scan_->chunks_by_table_[identity];
  lock.unlock();
  const std::scoped_lock chunks_lock(known.mutex);
  if (!known.chunks) {
    known.chunks = split_table(scan_->tenants_);
  }
  return *known.chunks;
}

std::string SharedScan::Member::gather(const StreamConfig& stream_config) {
  std::unique_lock lock(scan_->mutex_);
  if (!scan_->gathering_) {
    scan_->gathering_ = std::make_shared<Round>();
  }
  round_ = scan_->gathering_;
  round_->members.push_back(this);
  is_excluded_ = false;
  wait_for_others(
      lock, [&] { return scan_->gathering_ != round_; },
      [&](const Member* other) { return other->round_ != round_; });
  if (scan_->gathering_ == round_) {
    Session holder(stream_config.source, stream_config.session_options());
    round_->snapshot =
        holder.run(std::string(kBeginSnapshot) + "; SELECT pg_export_snapshot()").front().text(0);
    round_->holder = std::move(holder);
    scan_->gathering_.reset();
    scan_->changed_.notify_all();
  }
  return round_->snapshot;
}

void SharedScan::Member::copy(CopyTarget& target, const std::string& snapshot, Duration length) {
  std::unique_lock lock(scan_->mutex_);
  const std::shared_ptr<Round> round = round_;
  if (!round->has_begun) {
    target_ = &target;
    wait_for_others(
        lock, [&] { return round->has_begun; },
        [&](const Member* other) { return other->round_ == round && other->target_ == nullptr; });
  }
  if (round->has_begun && target_ != nullptr) {
    // Another thread is using this copy's sessions, and stops by itself on an interrupt.
    scan_->changed_.wait(lock, [&] { return round->has_ended; });
  } else {
    const bool leads = !round->has_begun;
    const std::vector<CopyTarget*> targets = leads ? begin_round() : std::vector{&target};
    lock.unlock();
    // The stop token of the leading move must not fail the chunks of the others.
    const TaskScope scope(targets.size() > 1 ? TaskContext{} : get_task_context());
    copy_round(targets, snapshot, Clock::now() + length);
    lock.lock();
    round->has_ended = round->has_ended || leads;
  }
  leave_round();
}

void SharedScan::Member::leave_scan() {
  const std::scoped_lock lock(scan_->mutex_);
  is_excluded_ = true;
  leave_round();
}

void SharedScan::Member::leave_round() {
  if (round_) {
    std::erase(round_->members, this);
  }
  round_.reset();
  target_ = nullptr;
  scan_->changed_.notify_all();
}

// The timeout applies only to members that are busy outside the scan.
void SharedScan::Member::wait_for_others(std::unique_lock<std::mutex>& lock,
                                         const std::function<bool()>& is_over,
                                         const std::function<bool(const Member*)>& is_awaited) {
  const auto is_missing = [&](const Member* other) {
    return !other->is_excluded_ && is_awaited(other);
  };
  const auto is_in_scan = [&](const Member* other) {
    return is_missing(other) && other->target_ != nullptr;
  };
  while (!scan_->changed_.wait_for(lock, kGatherTimeout, [&] {
    return is_over() || std::ranges::none_of(scan_->members_, is_missing);
  })) {
    if (std::ranges::none_of(scan_->members_, is_in_scan)) {
      for (Member* other : scan_->members_) {
        other->is_excluded_ = other->is_excluded_ || is_awaited(other);
      }
    }
  }
}

// A member with different chunk bounds is excluded, and scans by itself.
std::vector<CopyTarget*> SharedScan::Member::begin_round() {
  std::vector<CopyTarget*> targets{target_};
  for (Member* other : round_->members) {
    if (other == this || other->target_ == nullptr) {
      continue;
    }
    if (has_same_chunks(target_->backfill.state, other->target_->backfill.state)) {
      targets.push_back(other->target_);
    } else {
      other->target_ = nullptr;
    }
  }
  round_->has_begun = true;
  scan_->changed_.notify_all();
  return targets;
}

}  // namespace pgreshard
