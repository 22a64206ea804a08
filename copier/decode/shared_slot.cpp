#include "copier/decode/shared_slot.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/postgres/replication/pgoutput.hpp"
#include "core/postgres/replication/slot.hpp"
#include "core/util/system/interrupt.hpp"

namespace pgreshard {
namespace {

constexpr std::size_t kMaxQueuedBytes = 32 * kMegabyte;
constexpr std::size_t kMaxBytesAtOnce = 256 * kKilobyte;
constexpr std::size_t kOverheadOfMessage = 64;

}  // namespace

SharedSlot::SharedSlot(Endpoint source, std::string name, bool is_new)
    : source_(std::move(source)), name_(std::move(name)), is_new_(is_new) {}

void SharedSlot::connect() {
  Session control(source_, {name_});
  terminate_slot_reader(control, name_);
  auto reader = std::make_unique<LiveSlotReader>(source_, SessionOptions{name_}, name_, name_);
  // Nobody else can move the slot now.
  reader_start_ = find_slot(control, name_).value_or(SlotState{}).confirmed;
  reader_ = std::move(reader);
}

void SharedSlot::disconnect_if_unread() {
  if (std::ranges::all_of(subscribers_,
                          [](Subscriber* s) { return s->is_disconnected_ || s->is_detached_; })) {
    reader_.reset();
    for (Subscriber* subscriber : subscribers_) {
      subscriber->clear_queue();
      subscriber->has_restarted_ = true;
    }
  }
}

void SharedSlot::detach_all_subscribers() {
  for (Subscriber* subscriber : subscribers_) {
    subscriber->is_detached_ = true;
  }
  disconnect_if_unread();
}

void SharedSlot::send_confirmation() {
  if (!reader_ || is_reading_) {
    return;
  }
  const Lsn least =
      std::min(std::ranges::min(subscribers_, {}, &Subscriber::confirmed_)->confirmed_,
               unreleased_position_);
  if (least > confirmed_) {
    try {
      reader_->confirm(least);
    } catch (...) {
      detach_all_subscribers();
      throw;
    }
    confirmed_ = least;
  }
}

void SharedSlot::read_for_all_subscribers(std::unique_lock<std::mutex>& lock, Deadline deadline) {
  const auto messages = std::make_shared<Messages>();
  std::exception_ptr failure;
  is_reading_ = true;
  lock.unlock();
  try {
    // The stop token of the move that happens to read must not detach the others.
    const TaskScope ignore_stop_tokens(TaskContext{});
    while (const std::optional<std::string_view> message = reader_->read_next_until(deadline)) {
      messages->each.emplace_back(*message);
      messages->bytes += message->size() + kOverheadOfMessage;
      if (pgoutput::is_commit(*message) || messages->bytes >= kMaxBytesAtOnce) {
        break;
      }
    }
  } catch (...) {
    failure = std::current_exception();
  }
  lock.lock();
  is_reading_ = false;
  arrived_.notify_all();
  if (failure) {
    detach_all_subscribers();
    std::rethrow_exception(failure);
  }
  for (Subscriber* subscriber : subscribers_) {
    subscriber->is_detached_ =
        subscriber->is_detached_ || subscriber->queued_bytes_ > kMaxQueuedBytes;
    if (subscriber->is_detached_) {
      subscriber->clear_queue();
    } else if (!messages->each.empty()) {
      subscriber->queue_.push_back(messages);
      subscriber->queued_bytes_ += messages->bytes;
    }
  }
  send_confirmation();
}

SharedSlot::Subscriber::Subscriber(std::shared_ptr<SharedSlot> slot) : slot_(std::move(slot)) {
  const std::scoped_lock lock(slot_->mutex_);
  slot_->subscribers_.push_back(this);
}

SharedSlot::Subscriber::~Subscriber() {
  detach();
  const std::scoped_lock lock(slot_->mutex_);
  if (std::erase(slot_->subscribers_, this) > 0) {
    slot_->unreleased_position_ = std::min(slot_->unreleased_position_, confirmed_);
  }
}

std::optional<SharedSlot::Origin> SharedSlot::Subscriber::origin(
    const std::function<Origin()>& make) {
  // Another subscriber may be creating the slot, which waits for the application's transactions.
  std::unique_lock lock(slot_->origin_mutex_, std::defer_lock);
  while (!lock.try_lock()) {
    sleep_interruptibly(Duration(5));
  }
  if (slot_->is_new_ && !slot_->origin_) {
    slot_->origin_ = make();
  }
  return slot_->origin_;
}

std::optional<Lsn> SharedSlot::Subscriber::resume(Deadline deadline) {
  deadline_ = deadline;
  const std::scoped_lock lock(slot_->mutex_);
  is_disconnected_ = false;
  require_attached();
  if (!slot_->reader_) {
    slot_->connect();
  } else if (!slot_->is_reading_) {
    slot_->reader_->postpone_probe();
  }
  return std::exchange(has_restarted_, false) ? std::optional(slot_->reader_start_) : std::nullopt;
}

std::string_view SharedSlot::Subscriber::next() {
  if (current_ && taken_ < current_->each.size()) {
    return current_->each[taken_++];
  }
  std::unique_lock lock(slot_->mutex_);
  while (queue_.empty()) {
    require_attached();
    if (Clock::now() >= deadline_) {
      throw TimedOut(
          fmt::format("replication slot {} on {} did not reach the sync point before the deadline",
                      slot_->name_, slot_->source_.name));
    }
    if (slot_->is_reading_) {
      slot_->arrived_.wait_until(lock, std::min(deadline_, Clock::now() + Duration(100)));
      check_interrupt();
    } else {
      slot_->read_for_all_subscribers(lock, deadline_);
    }
  }
  current_ = std::move(queue_.front());
  queue_.pop_front();
  queued_bytes_ -= current_->bytes;
  taken_ = 1;
  return current_->each.front();
}

void SharedSlot::Subscriber::confirm(Lsn position) {
  const std::scoped_lock lock(slot_->mutex_);
  confirmed_ = position;
  if (!is_detached_) {
    slot_->send_confirmation();
  }
}

void SharedSlot::Subscriber::disconnect() {
  const std::scoped_lock lock(slot_->mutex_);
  is_disconnected_ = true;
  slot_->disconnect_if_unread();
}

void SharedSlot::Subscriber::detach() {
  const std::scoped_lock lock(slot_->mutex_);
  is_detached_ = true;
  clear_queue();
  slot_->disconnect_if_unread();
}

bool SharedSlot::Subscriber::is_detached() const {
  const std::scoped_lock lock(slot_->mutex_);
  return is_detached_;
}

void SharedSlot::Subscriber::release() {
  detach();
  const std::scoped_lock lock(slot_->mutex_);
  std::erase(slot_->subscribers_, this);
}

void SharedSlot::Subscriber::require_attached() const {
  if (is_detached_) {
    throw RestartRequired(fmt::format("the move was detached from shared slot {}", slot_->name_));
  }
}

void SharedSlot::Subscriber::clear_queue() {
  queue_.clear();
  queued_bytes_ = 0;
}

}  // namespace pgreshard
