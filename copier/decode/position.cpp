#include "copier/decode/position.hpp"

#include <algorithm>

namespace pgreshard {

void Position::record_commit(Lsn commit, Lsn end, bool applied) {
  next = std::max(next, end);
  if (applied) {
    deferred_commits.erase(commit);
  } else {
    deferred_commits.insert(commit);
  }
}

void Position::add(const Position& other) {
  std::erase_if(deferred_commits, [&](Lsn commit) { return other.includes(commit); });
  deferred_commits.insert(other.deferred_commits.lower_bound(next), other.deferred_commits.end());
  next = std::max(next, other.next);
}

}  // namespace pgreshard
