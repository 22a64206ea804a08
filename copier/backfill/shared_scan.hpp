#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "copier/backfill/scan_round.hpp"
#include "core/model/key_range.hpp"

namespace pgreshard {

// Lets the streams of a wave backfill from one scan. In each round they agree on one snapshot, each
// applies changes up to it on its own thread, and the last to finish reads for all. A member that
// misses a round delays the others only once; its chunks are read later.
class SharedScan {
 public:
  class Member;

  // Those of all the members.
  explicit SharedScan(Tenants tenants) : tenants_(std::move(tenants)) {}

 private:
  struct Round {
    std::optional<Session> holder;  // of the snapshot; absent while the members gather
    std::string snapshot;
    std::vector<Member*> members;
    bool has_begun = false;
    bool has_ended = false;
  };
  struct TableChunks {
    std::mutex mutex;
    std::optional<KeyChunks> chunks;
  };

  Tenants tenants_;
  std::mutex mutex_;  // for all below, the rounds and the members
  std::condition_variable changed_;
  std::vector<Member*> members_;
  std::shared_ptr<Round> gathering_;
  std::map<std::string, TableChunks> chunks_by_table_;
};

class SharedScan::Member {
 public:
  explicit Member(std::shared_ptr<SharedScan> scan);
  ~Member();
  Member(const Member&) = delete;
  Member& operator=(const Member&) = delete;

  // Returns the same chunks to every member that passes the same `identity` of table and range
  // column.
  KeyChunks chunks(const std::string& identity,
                   const std::function<KeyChunks(const Tenants&)>& split_table);

  // Returns an exported snapshot that is newer than every sync point which a member has taken.
  std::string gather(const StreamConfig& stream_config);
  // The copy has reached that snapshot, and `snapshot` is its own export of it. Like copy_round().
  void copy(CopyTarget& target, const std::string& snapshot, Duration length);

  // The other members stop waiting for this one until its next gather().
  void leave_scan();

 private:
  // These need the mutex.
  void leave_round();
  void wait_for_others(std::unique_lock<std::mutex>& lock, const std::function<bool()>& is_over,
                       const std::function<bool(const Member*)>& is_awaited);
  std::vector<CopyTarget*> begin_round();

  std::shared_ptr<SharedScan> scan_;
  std::shared_ptr<Round> round_;
  CopyTarget* target_ = nullptr;  // once it has reached the round's snapshot
  bool is_excluded_ = false;
};

}  // namespace pgreshard
