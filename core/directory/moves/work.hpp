#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/directory/directory.hpp"

namespace pgreshard {

// What a scheduler needs to know of a live move. Its cost is independent of the tenants in a hold.
struct MoveWork {
  MoveId id;
  std::string source;
  std::string destination;
  bool has_stream = false;
  bool is_leased = false;               // a live process holds its lease
  bool is_due = false;                  // a worker has something to do for it now
  bool is_reverse_replication = false;  // for all of its tenants
  bool is_urgent = false;               // a cutover, a seal or an abort is unfinished
  bool has_alarm = false;               // every unfinished tenant has one
  bool is_idle = false;                 // every tenant has reached a goal before the cutover
  bool is_in_hold = false;              // all are cut over, and some hold has not expired
  bool is_new = false;                  // due and never started, so it can join a new wave
  bool awaits_wave = false;             // new, and `apply` is storing more moves from its source
  std::optional<MoveId> wave;           // the wave whose slot it reads
};

// Ordered by id.
std::vector<MoveWork> find_work(Directory& directory);

// The tenants in the hold of `move` that have no reverse replication and could have it.
Tenants find_reverse_replication_candidates(Directory& directory, MoveId move);

// A registration lasts until unregister_worker() or the end of the connection.
void register_worker(Directory& directory);
void unregister_worker(Directory& directory);
bool has_workers(Directory& directory);

// Serializes the schedulers' decisions; the constructor does not wait for it. The server ends the
// holder's connection after 4 s without a statement, so a frozen process cannot keep it.
class SchedulerLock {
 public:
  explicit SchedulerLock(Directory& directory);
  ~SchedulerLock();
  SchedulerLock(const SchedulerLock&) = delete;
  SchedulerLock& operator=(const SchedulerLock&) = delete;

  [[nodiscard]] bool is_acquired() const { return is_acquired_; }

 private:
  Directory& directory_;
  bool is_acquired_;
};

// While one exists, each new move from `source` has `awaits_wave` for its first 30 s. It is only a
// hint, so the loss of the connection releases it and is no error.
class BatchLock {
 public:
  BatchLock(Directory& directory, std::string source);
  ~BatchLock();
  BatchLock(const BatchLock&) = delete;
  BatchLock& operator=(const BatchLock&) = delete;

 private:
  Directory& directory_;
  std::string source_;
};

}  // namespace pgreshard
