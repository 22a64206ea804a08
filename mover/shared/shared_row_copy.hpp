#pragma once

#include <functional>
#include <optional>
#include <set>

#include "copier/apply/stale_keys.hpp"
#include "copier/shared/shared_copy_state.hpp"
#include "copier/shared/value_writer.hpp"
#include "core/config/config.hpp"

namespace pgreshard {

struct SharedRowTarget {
  Endpoint endpoint;
  bool is_mirror = false;  // it has no guards, and its feeds bring the results of actions
};

// One database's copy of a set of shared rows, and its only writer. Collects the keys of stale
// rows, from changes and from comparisons, and then replaces those rows in one transaction. Destroy
// it after any exception; a new one starts with a comparison.
class SharedRowCopy {
 public:
  SharedRowCopy(const Config& config, const SharedRowSet& rows, Endpoint origin,
                const SharedRowTarget& target);

  Session& get_session() { return shard_; }
  // Must succeed before anything is written. The server ends the session, and so the lock, if it is
  // idle for 20 seconds.
  bool try_lock();

  // False for a shard that holds no bucket of the split tenant. If that or the base's guard has
  // changed, the copy needs a comparison.
  bool refresh_is_needed();
  [[nodiscard]] bool needs_comparison() const { return !tables_to_compare_.empty(); }
  [[nodiscard]] bool has_conflicts() const { return !conflicts_.empty(); }

  // Commits the rows that `transactions` carry, with no look at the origin. Returns false, with no
  // change, if that is not possible.
  bool try_apply_values(const SharedRowTransactions& transactions,
                        const SharedCopyPosition& position);

  void add_stale_keys(const SharedRowTransactions& transactions);
  // Reads the origin in the exported `snapshot`, or in the present if that is empty, on two further
  // sessions. Calls `between_chunks` often.
  void compare(const std::string& snapshot, const std::function<void()>& between_chunks);

  // Waits for the tables' locks, so that write() waits for nothing for long.
  void begin_write();
  // Runs the new referential actions, replaces the stale rows with those that `origin` shows in its
  // open snapshot, and commits. If a comparison is needed first, only ends the transaction and
  // returns false.
  bool write(Session& origin, const std::optional<SharedCopyPosition>& position);

 private:
  struct BucketState {
    bool holds_bucket = true;
    std::optional<std::string> base_guard_version = "";  // nullopt unless that guard is `away`
    bool operator==(const BucketState&) const = default;
  };

  void refresh_bucket_state(std::string_view row_lock);
  void write_rows(Session& origin);
  void receive_new_actions(Session& origin);

  const Config& config_;
  const SharedRowSet& rows_;
  Endpoint origin_;
  SharedRowTarget target_;
  Session shard_;
  StaleKeys stale_;
  StaleKeys deleted_;
  ValueWriter value_writer_;
  std::set<const ClassifiedTable*> tables_to_compare_;
  std::set<const ClassifiedTable*> empty_tables_;
  RowConflicts conflicts_;
  BucketState bucket_state_;
  std::string actions_snapshot_;  // the origin's, at the last write()
  Deadline next_pruning_;
};

// How long a referential action is kept: `rollback --accept-loss` needs those of the whole hold.
Duration get_action_retention(const Config& config);

// Opens a transaction that excludes write() for the set `set_name`.
std::string build_begin_shared_write_sql(const std::string& set_name);
// Tells other consumers of the shard's changes, and our own streams, to skip the transaction.
std::string build_mark_shared_write_sql(const std::string& set_name, bool is_mirror);

}  // namespace pgreshard
