#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "copier/decode/position.hpp"
#include "copier/decode/shared_slot.hpp"
#include "copier/decode/sync_point.hpp"
#include "copier/stream_config.hpp"
#include "core/postgres/replication/pgoutput.hpp"
#include "core/postgres/replication/slot_reader.hpp"

namespace pgreshard {

// The source side of replay. Delivers exactly the transactions that a sync point's snapshot shows,
// once each and in an order that can be applied. Commit order alone is insufficient, because a
// commit can be decoded before it is visible. After an exception the reader must be destroyed.
class ChangeReader {
 public:
  struct Receiver {
    std::function<void(std::size_t table, Lsn commit, const pgoutput::Change&)> change;
    // position() now includes all the changes delivered, and no others.
    std::function<void()> between_transactions;
  };

  // `control` is an idle session to the source. If `subscriber` is null, the slot is not shared.
  // For `skipped_until`, see StreamFingerprint.
  ChangeReader(const StreamConfig& stream_config, const ShardingSchema& sharding_schema,
               Position start, Session& control, SharedSlot::Subscriber* subscriber,
               std::map<std::uint32_t, std::uint64_t> skipped_until);

  [[nodiscard]] const Position& position() const { return position_; }

  // Throws RestartRequired if the slot is gone, or has passed on without us, and
  // UndecodableStream if the server cannot decode it.
  void deliver(const SyncPoint& sync_point, Deadline deadline, const Receiver& receiver);

  // False if no row has changed on the source since the last deliver(), as far as the walsender has
  // reported. Never blocks.
  [[nodiscard]] bool may_have_changes();

  // The destination has durably stored this position.
  void confirm(const Position& stored);

  // Ends a round of deliver() and confirm().
  void finish_round();

  // Frees the walsender during a long time without sync points.
  void disconnect();

  // From now on, the slot of the StreamConfig is not shared.
  void unsubscribe();

 private:
  struct DeferredChange {
    std::size_t table;
    bool inserts;
    std::string old_tuple;
    std::string new_tuple;
  };
  struct Transaction {
    pgoutput::Begin begin;
    enum class Disposition { deliver, defer, ignore } disposition = Disposition::ignore;
    bool has_changes = false;
    bool has_marker_message = false;
    std::vector<DeferredChange> deferred;
  };

  SlotReader& choose_reader(const SyncPoint& sync_point, Deadline deadline);
  // Call it while handling `error`. Returns the reader to continue with, or throws.
  SlotReader& recover_from_error(const SqlError& error, const SyncPoint& sync_point);
  void require_own_transactions_published();
  SlotReader& resume_subscription(Deadline deadline);
  void discard_deferred();
  void deliver_deferred(const SyncPoint& sync_point, const Receiver& receiver);
  void on_relation(const pgoutput::Relation& relation);
  void on_change(Transaction& transaction, const pgoutput::Change& change,
                 const Receiver& receiver);
  void on_commit(Transaction& transaction, const pgoutput::Commit& commit);

  const StreamConfig& stream_config_;
  const ShardingSchema& sharding_schema_;
  Session& control_;
  SharedSlot::Subscriber* subscriber_;
  std::map<std::uint32_t, std::uint64_t> skipped_until_;
  Position position_;
  Lsn confirmed_;
  std::unique_ptr<LiveSlotReader> live_;
  std::unique_ptr<BacklogSlotReader> backlog_;
  std::unordered_map<std::uint32_t, std::size_t> tables_;  // by OID
  std::vector<Transaction> deferred_;
  std::size_t deferred_bytes_ = 0;
  std::optional<std::uint32_t> own_transactions_oid_;
  bool are_own_transactions_published_ = false;
  bool can_query_backlog_ = true;
};

}  // namespace pgreshard
