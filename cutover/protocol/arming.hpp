#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>

#include "core/model/ids.hpp"
#include "core/postgres/connection/session.hpp"
#include "cutover/protocol/older_transactions.hpp"

namespace pgreshard {

// One process's armed guards on a source. A guard may close only once every transaction that could
// have missed its arming has ended; this remembers which those are.
//
// The writer of a row that is owned through a join locks the owner that its snapshot shows. After a
// parent changes owner, the transactions that may have missed that change must end too.
class Arming {
 public:
  // `epoch` must be fresh.
  void arm(Session& source, const Tenants& tenants, Epoch epoch);
  // Describes a transaction that may still write without the tenant lock; nullopt if there is none.
  // Does not block.
  std::optional<std::string> find_blocker(Session& source);

  // Waits for the tenants' writers and commits their guards as closed, in one message. Throws
  // TimedOut if a writer is still there at the deadline. Call flush_commits() before the route is
  // committed.
  void close_guards(Session& source, const Tenants& tenants, Epoch attempt, Deadline deadline);

  [[nodiscard]] bool has(const TenantId& tenant) const { return armed_.contains(tenant); }
  [[nodiscard]] bool empty() const { return armed_.empty(); }
  void forget(const Tenants& tenants);

 private:
  void begin_older_transaction_wait(Session& source);
  void wait_for_owner_changes(Session& source, Deadline deadline);

  std::set<TenantId> armed_;
  std::optional<Epoch> identity_;  // what the guards record as having armed them
  std::optional<OlderTransactions> awaited_;
  bool is_first_wait_ = false;
  std::int64_t owner_change_mark_ = 0;  // the value that the wait covers
};

}  // namespace pgreshard
