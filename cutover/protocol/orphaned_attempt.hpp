#pragma once

#include <string>

#include "core/config/config.hpp"
#include "core/model/ids.hpp"

namespace pgreshard {

// A cutover attempt whose process may have died at any step.
struct OrphanedAttempt {
  Tenants tenants;
  Epoch epoch;
  std::string source;
  std::string destination;
  bool is_source_lost = false;  // `rollback --accept-loss`, which closes no guard on `source`
};

// Lets the tenants write again: rolls the attempt forward if its route was committed, aborts it if
// not, and resumes the routers. It leaves the move's stage as it is.
//
// It needs no lease, and is safe at any time beside any other process. It invalidates only this
// attempt, and changes guards under the attempt's own epoch, which is below that of every later
// attempt. If a shard or a router fails, it does all that it can without that one, and then throws.
void recover_orphaned_attempt(const Config& config, const OrphanedAttempt& attempt);

}  // namespace pgreshard
