#pragma once

#include "copier/apply/stale_keys.hpp"
#include "copier/shared/action_log.hpp"
#include "copier/shared/shared_copy_state.hpp"

namespace pgreshard {

// Runs the pending referential actions for the tenants that `shard` owns, in its open transaction.
// An action that fails stays pending, and its keys are added to `conflicts`; later actions on those
// keys wait for it.
struct ActionRunner {
  const SharedRowSet& rows;
  Session& origin;  // in a snapshot
  Session& shard;
  StaleKeys& stale;  // gets the keys of all the actions
  RowConflicts& conflicts;
  bool writes_shared_rows;  // false while a move writes the shard's copy of them

  // Before the shared rows are written.
  void run();
  // After `conflicts` is stored. An action is done unless its row is retained.
  void mark_done();

 private:
  void run_batch(const ActionRun& run, const std::vector<LoggedAction>& actions);
  std::optional<SqlError> try_actions(const ClassifiedTable& parent,
                                      const std::vector<LoggedAction>& actions, bool is_retry);
  void update_parent(const ClassifiedTable& parent, const LoggedAction& action);
  Keys find_missing_on_origin(const ClassifiedTable& parent, const AffectedRows& affected);
};

// After a cutover to `shard`: runs the actions of the last `max_age` for the rows of `tenants` that
// refer to a key which is gone. The shard may have run them just before it owned the tenants, and
// their old owner just after.
void run_actions_for_arrivals(Session& shard, const SharedRowSet& rows, const Tenants& tenants,
                              Duration max_age);

}  // namespace pgreshard
