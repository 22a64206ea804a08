#include "copier/decode/change_reader.hpp"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

#include "copier/decode/stream.hpp"
#include "core/postgres/replication/slot.hpp"
#include "core/util/system/interrupt.hpp"

namespace pgreshard {
namespace {

// Above this size, deferred transactions are discarded and read from the slot again for the next
// sync point.
constexpr std::size_t kMaxDeferredBytes = 16 * kMegabyte;
constexpr std::uint64_t kMinBacklog = 16 * kMegabyte;

// temp_file_limit, or a full disk.
bool is_out_of_temporary_space(const SqlError& error) {
  return error.is("53400") || error.is("53100");
}

// Errors that recur at the same WAL position for every reader of the slot.
bool is_decoding_failure(const SqlError& error) {
  return error.is("XX") ||  // a value's text form exceeds 1 GB; TOAST data is missing
         error.is("54") ||  // a row's text form exceeds 1 GB
         error.is(sqlstate::kDataException) ||  // a character has no equivalent in UTF-8
         error.is("42704");                     // the publication did not exist at that position
}

template <typename... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};

}  // namespace

ChangeReader::ChangeReader(const StreamConfig& stream_config, const ShardingSchema& sharding_schema,
                           Position start, Session& control, SharedSlot::Subscriber* subscriber,
                           std::map<std::uint32_t, std::uint64_t> skipped_until)
    : stream_config_(stream_config),
      sharding_schema_(sharding_schema),
      control_(control),
      subscriber_(subscriber),
      skipped_until_(std::move(skipped_until)),
      position_(std::move(start)),
      confirmed_(position_.get_first_missing_lsn()) {}

void ChangeReader::deliver(const SyncPoint& sync_point, Deadline deadline,
                           const Receiver& receiver) {
  SlotReader* reader = subscriber_ != nullptr ? &resume_subscription(deadline)
                                              : &choose_reader(sync_point, deadline);
  deliver_deferred(sync_point, receiver);

  Transaction current;
  bool arrived = false;
  const Overloaded handle{
      [&](const pgoutput::Begin& begin) {
        current = {begin};
        if (!position_.includes(begin.commit)) {
          current.disposition = sync_point.visibility.shows(begin.transaction)
                                    ? Transaction::Disposition::deliver
                                    : Transaction::Disposition::defer;
        }
      },
      [&](const pgoutput::LogicalMessage& note) {
        if (note.transactional && note.prefix == "pgreshard" && !current.has_changes) {
          current.has_marker_message = true;
        }
      },
      [&](const pgoutput::Relation& relation) { on_relation(relation); },
      [&](const pgoutput::Change& change) { on_change(current, change, receiver); },
      [&](const pgoutput::Commit& commit) {
        on_commit(current, commit);
        arrived = commit.commit >= sync_point.mark;
        check_interrupt();
        receiver.between_transactions();
      },
      [&](const pgoutput::Truncate&) {
        // The fingerprint shows each truncation, so an early one is of a table that is skipped.
        const auto is_later = [&](const auto& skipped) {
          return current.begin.commit.value < skipped.second;
        };
        if (current.disposition != Transaction::Disposition::ignore &&
            std::ranges::none_of(skipped_until_, is_later)) {
          throw ResyncRequired("a table was truncated");
        }
      },
      [](const pgoutput::Metadata&) {}};
  while (!arrived) {
    std::string_view message;
    try {
      message = reader->next();
    } catch (const SqlError& error) {
      reader = &recover_from_error(error, sync_point);
      continue;
    }
    std::visit(handle, pgoutput::parse(message));
  }
}

// Other streams' markers and stored positions do not count, or two streams would wake each other.
bool ChangeReader::may_have_changes() {
  const Overloaded is_change{
      [&](const pgoutput::Relation& relation) {
        if (relation.name == get_own_transactions_table()) {
          own_transactions_oid_ = relation.oid;
        }
        return false;
      },
      [&](const pgoutput::Change& change) { return change.relation != own_transactions_oid_; },
      [](const pgoutput::Truncate&) { return true; }, [](const auto&) { return false; }};
  return !live_ || !position_.deferred_commits.empty() ||
         live_->has_significant_message([&](std::string_view message) {
           return std::visit(is_change, pgoutput::parse(message));
         });
}

SlotReader& ChangeReader::recover_from_error(const SqlError& error, const SyncPoint& sync_point) {
  // The query fails before its first row, so no transaction is partly delivered.
  if (backlog_ && is_out_of_temporary_space(error)) {
    spdlog::info("{}; streaming the backlog through a walsender instead", error.what());
    can_query_backlog_ = false;
    return choose_reader(sync_point, kNoDeadline);
  }
  if (is_decoding_failure(error)) {
    throw UndecodableStream(
        fmt::format("replication slot {} holds a change that cannot be decoded ({})",
                    stream_config_.slot, error.what()));
  }
  throw;
}

void ChangeReader::confirm(const Position& stored) {
  confirmed_ = stored.get_first_missing_lsn();
  if (subscriber_ != nullptr) {
    subscriber_->confirm(confirmed_);
  } else if (backlog_) {
    backlog_->confirm(confirmed_);
  } else if (live_) {
    live_->confirm(confirmed_);
  }
}

void ChangeReader::finish_round() {
  if (backlog_) {
    backlog_->finish();
  }
  if (subscriber_ != nullptr && deferred_bytes_ > kMaxDeferredBytes) {
    subscriber_->detach();  // a shared slot cannot be read again for one of its subscribers
  }
  if (backlog_ || deferred_bytes_ > kMaxDeferredBytes) {
    disconnect();
  }
}

void ChangeReader::disconnect() {
  if (subscriber_ != nullptr) {
    subscriber_->disconnect();
    return;
  }
  live_.reset();
  backlog_.reset();
  discard_deferred();
}

void ChangeReader::unsubscribe() {
  subscriber_ = nullptr;
  discard_deferred();
}

void ChangeReader::discard_deferred() {
  deferred_.clear();
  deferred_bytes_ = 0;
}

SlotReader& ChangeReader::resume_subscription(Deadline deadline) {
  if (const std::optional<Lsn> start = subscriber_->resume(deadline)) {
    if (*start > confirmed_) {
      throw RestartRequired("the replication slot was lost");
    }
    discard_deferred();
  }
  return *subscriber_;
}

SlotReader& ChangeReader::choose_reader(const SyncPoint& sync_point, Deadline deadline) {
  const std::uint64_t gap = std::max(sync_point.mark, position_.next).value - position_.next.value;
  const bool far_behind = gap >= kMinBacklog && deadline == kNoDeadline && can_query_backlog_;
  if (live_) {
    live_->set_deadline(deadline);
    live_->postpone_probe();
  }
  if (live_ && !far_behind) {
    return *live_;
  }
  const std::optional<SlotState> slot = find_slot(control_, stream_config_.slot);
  if (!slot || !slot->usable || slot->confirmed > confirmed_) {
    throw RestartRequired("the replication slot was lost");
  }
  const bool decodes_too_much_again = position_.next.value > slot->restart.value + 2 * gap;
  if (live_ && decodes_too_much_again) {
    return *live_;
  }
  disconnect();
  if (slot->active) {
    terminate_slot_reader(control_, stream_config_.slot);
  }
  if (far_behind) {
    backlog_ = std::make_unique<BacklogSlotReader>(
        stream_config_.source, stream_config_.session_options(), stream_config_.slot,
        stream_config_.publication, sync_point.marker_flushed);
    return *backlog_;
  }
  live_ = std::make_unique<LiveSlotReader>(stream_config_.source, stream_config_.session_options(),
                                           stream_config_.slot, stream_config_.publication);
  live_->set_deadline(deadline);
  return *live_;
}

// A transaction that depends on a deferred one became visible after it, so it is deferred too.
void ChangeReader::deliver_deferred(const SyncPoint& sync_point, const Receiver& receiver) {
  std::vector<Transaction> waiting = std::exchange(deferred_, {});
  for (Transaction& transaction : waiting) {
    if (!sync_point.visibility.shows(transaction.begin.transaction)) {
      deferred_.push_back(std::move(transaction));
      continue;
    }
    for (const DeferredChange& change : transaction.deferred) {
      deferred_bytes_ -= sizeof(DeferredChange) + change.old_tuple.size() + change.new_tuple.size();
      receiver.change(change.table, transaction.begin.commit,
                      {0, change.inserts, change.old_tuple, change.new_tuple});
    }
    position_.record_commit(transaction.begin.commit, position_.next, true);
    receiver.between_transactions();
  }
}

void ChangeReader::on_relation(const pgoutput::Relation& relation) {
  // Partitions are announced too, though their changes come under the root's name.
  const ClassifiedTable* table = sharding_schema_.find(relation.name);
  tables_.erase(relation.oid);
  if (relation.name == get_own_transactions_table()) {
    own_transactions_oid_ = relation.oid;
  }
  if (table != nullptr && table->stored_columns() == relation.columns) {
    tables_[relation.oid] = sharding_schema_.index_of(*table);
  }
}

void ChangeReader::on_change(Transaction& transaction, const pgoutput::Change& change,
                             const Receiver& receiver) {
  if (transaction.disposition == Transaction::Disposition::ignore) {
    return;
  }
  if (change.relation == own_transactions_oid_) {
    // We write only rows of tenants that this shard does not own, so none of the scope's.
    if (!transaction.has_changes) {
      transaction.disposition = Transaction::Disposition::ignore;
    }
    return;
  }
  if (std::exchange(transaction.has_marker_message, false)) {
    require_own_transactions_published();
  }
  if (const auto skipped = skipped_until_.find(change.relation);
      skipped != skipped_until_.end() && transaction.begin.commit.value < skipped->second) {
    transaction.has_changes = true;
    return;
  }
  const auto table = tables_.find(change.relation);
  if (table == tables_.end()) {
    throw ResyncRequired("a table had another name or other columns when it was written to");
  }
  transaction.has_changes = true;
  if (transaction.disposition == Transaction::Disposition::deliver) {
    receiver.change(table->second, transaction.begin.commit, change);
  } else if (deferred_bytes_ <= kMaxDeferredBytes) {
    deferred_bytes_ += sizeof(DeferredChange) + change.old_tuple.size() + change.new_tuple.size();
    transaction.deferred.push_back({table->second, change.inserts, std::string(change.old_tuple),
                                    std::string(change.new_tuple)});
  }
}

// A stream that 0.2.0 created has only the message, which any role can emit.
void ChangeReader::require_own_transactions_published() {
  if (!are_own_transactions_published_ &&
      !publishes_own_transactions(control_, stream_config_.publication)) {
    throw ResyncRequired(
        fmt::format("publication {} is from an earlier release, and cannot tell pgreshard's "
                    "transactions from the application's",
                    stream_config_.publication));
  }
  are_own_transactions_published_ = true;
}

void ChangeReader::on_commit(Transaction& transaction, const pgoutput::Commit& commit) {
  const bool deferred =
      transaction.disposition == Transaction::Disposition::defer && transaction.has_changes;
  position_.record_commit(commit.commit, commit.end, !deferred);
  if (deferred) {
    deferred_.push_back(std::move(transaction));
  }
}

}  // namespace pgreshard
