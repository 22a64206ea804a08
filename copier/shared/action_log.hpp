#pragma once

#include <functional>
#include <optional>
#include <string>

#include "copier/shared/action_statements.hpp"

// The table pgreshard.referential_actions; see cutover/sql/shard2_shared_rows.sql.
namespace pgreshard {

struct LoggedAction {
  std::string id;
  Key old_values;
  std::optional<Key> new_values;
};

// Consecutive actions of one table and kind.
struct ActionRun {
  const ClassifiedTable* table = nullptr;
  bool is_retry = false;  // an earlier transaction stored them
  std::vector<LoggedAction> actions;
};

KeyChange make_key_change(const ClassifiedTable& table, const std::vector<LoggedAction>& actions);

// Stores on `shard`, as pending, the actions that `origin` shows and that the shard lacks. Reads
// only those that `previous_snapshot` does not show, unless that is empty. Both sessions must be in
// a transaction.
void receive_actions(Session& origin, Session& shard, const SharedRowSet& rows,
                     const std::string& previous_snapshot);

// Passes the actions that meet the SQL `condition` to `each`, in their order, in runs of bounded
// size.
void for_each_action_run(Session& shard, const SharedRowSet& rows, const std::string& condition,
                         const std::function<void(const ActionRun&)>& each);

// Deletes the actions that are older than `retention`: on the origin, those before
// `first_kept_transaction`; on another shard, those that are done and that the origin no longer
// has.
void prune_origin_actions(Session& origin, const SharedRowSet& rows, Duration retention,
                          const std::string& first_kept_transaction);
void prune_received_actions(Session& origin, Session& shard, const SharedRowSet& rows,
                            Duration retention);

}  // namespace pgreshard
