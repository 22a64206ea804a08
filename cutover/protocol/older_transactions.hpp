#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/postgres/connection/session.hpp"

namespace pgreshard {

// The application's transactions that may write tenant rows without seeing everything that had
// committed when this object was constructed: those, open or prepared, that then held a write lock
// on a tenant table, and those that have an older snapshot, possibly an imported one.
//
// No other transaction can. Its first write takes a new table lock, which makes it process catalog
// invalidations and so use the current fence function, and the fence's queries take new snapshots.
class OlderTransactions {
 public:
  // A pin that waits for a cutover holds a snapshot, but its transaction will not write with it:
  // the next statement takes a new one, or the pin raises 40001. A pause must ignore such pins.
  enum class WaitingPins { include, ignore };

  explicit OlderTransactions(Session& shard, WaitingPins waiting_pins = WaitingPins::include);

  // Describes one of them; nullopt once all have ended. Never waits.
  std::optional<std::string> find_blocker(Session& shard);

 private:
  WaitingPins waiting_pins_;
  bool is_prepared_only_ = false;
  std::string xid_;
  std::vector<std::string> ids_;  // virtual transaction ids; if is_prepared_only_, real ones
};

}  // namespace pgreshard
