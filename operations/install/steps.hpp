#pragma once

#include <functional>

#include "core/model/action.hpp"
#include "core/postgres/connection/session.hpp"
#include "cutover/schema_change.hpp"

namespace pgreshard {

// The steps of a command that takes them, or on a dry run only lists them.
class Steps {
 public:
  explicit Steps(bool dry_run) : dry_run_(dry_run) {}

  [[nodiscard]] bool dry_run() const { return dry_run_; }
  [[nodiscard]] const Actions& actions() const { return actions_; }

  void add_actions(const Actions& actions) { actions_.append_range(actions); }
  void take(Action action, const std::function<void()>& work);
  // Each in a transaction of its own, which waits only a moment for its locks. Consecutive changes
  // with the same `what` are one step. Between them it sleeps as long as the last one took, so that
  // the writes that queued behind it can finish.
  void apply(Session& shard, const SchemaChanges& changes);

 private:
  bool dry_run_;
  Actions actions_;
};

}  // namespace pgreshard
