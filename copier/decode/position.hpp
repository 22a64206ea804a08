#pragma once

#include <set>

#include "core/model/ids.hpp"

namespace pgreshard {

// The set of source transactions that a copy contains, identified by commit LSN: all before `next`,
// except the deferred commits, which were decoded before a sync point's snapshot showed them.
struct Position {
  Lsn next;
  std::set<Lsn> deferred_commits;

  bool operator==(const Position&) const = default;

  [[nodiscard]] bool includes(Lsn commit) const {
    return commit < next && !deferred_commits.contains(commit);
  }

  // How far the slot may be confirmed.
  [[nodiscard]] Lsn get_first_missing_lsn() const {
    return deferred_commits.empty() ? next : *deferred_commits.begin();
  }

  // Records a transaction that was not included, whose commit record ends at `end`.
  void record_commit(Lsn commit, Lsn end, bool applied);

  // Includes whatever `other` includes, too.
  void add(const Position& other);
};

}  // namespace pgreshard
