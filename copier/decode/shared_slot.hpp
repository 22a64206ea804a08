#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "copier/stream_config.hpp"
#include "core/postgres/replication/slot_reader.hpp"

namespace pgreshard {

// One slot, decoded once, for the streams of a wave. Each subscriber reads from its own bounded
// queue on its own thread. None waits for another: a subscriber whose queue overflows is detached,
// and must continue on a copy of the slot.
class SharedSlot {
 public:
  class Subscriber;

  // Where a new stream starts, and the fingerprint of the catalog that it was made for.
  struct Origin {
    Lsn start;
    std::string catalog;
  };

  // With `is_new`, the stream has yet to be made.
  SharedSlot(Endpoint source, std::string name, bool is_new);

 private:
  // Messages up to a commit at most, so that no reader is kept waiting for a later one.
  struct Messages {
    std::vector<std::string> each;
    std::size_t bytes = 0;
  };

  // These need the mutex.
  void connect();
  void disconnect_if_unread();
  void detach_all_subscribers();
  void send_confirmation();
  void read_for_all_subscribers(std::unique_lock<std::mutex>& lock, Deadline deadline);

  Endpoint source_;
  std::string name_;
  bool is_new_;
  std::mutex origin_mutex_;
  std::optional<Origin> origin_;

  std::mutex mutex_;  // for all below, and for the subscribers
  std::condition_variable arrived_;
  std::vector<Subscriber*> subscribers_;
  std::unique_ptr<LiveSlotReader> reader_;
  bool is_reading_ = false;  // a subscriber's thread is using reader_, without the mutex
  Lsn reader_start_;
  Lsn confirmed_;
  Lsn unreleased_position_{UINT64_MAX};  // where subscribers that ended unreleased stood
};

// The slot is never confirmed past a subscriber that has not called release(), even after its
// destruction. Precondition: all subscribers are constructed before the first one reads.
class SharedSlot::Subscriber : public SlotReader {
 public:
  explicit Subscriber(std::shared_ptr<SharedSlot> slot);
  ~Subscriber() override;
  Subscriber(const Subscriber&) = delete;
  Subscriber& operator=(const Subscriber&) = delete;

  // The first caller runs `make`. Returns nullopt if the stream is not new.
  std::optional<Origin> origin(const std::function<Origin()>& make);

  // Call before next(). If the messages restart, returns the confirmed position at which they do.
  std::optional<Lsn> resume(Deadline deadline);
  // This and resume() throw RestartRequired once the subscriber is dropped.
  std::string_view next() override;
  void confirm(Lsn position) override;
  // When all subscribers have called this, the slot's walsender is disconnected.
  void disconnect();

  // It gets no more messages, but holds the slot back until release().
  void detach();
  [[nodiscard]] bool is_detached() const;
  void release();

 private:
  friend SharedSlot;
  void require_attached() const;
  void clear_queue();

  std::shared_ptr<SharedSlot> slot_;
  std::deque<std::shared_ptr<const Messages>> queue_;
  std::size_t queued_bytes_ = 0;
  Lsn confirmed_;
  bool is_detached_ = false;
  bool is_disconnected_ = false;
  bool has_restarted_ = true;

  // Only its own thread uses these.
  Deadline deadline_ = kNoDeadline;
  std::shared_ptr<const Messages> current_;
  std::size_t taken_ = 0;
};

}  // namespace pgreshard
