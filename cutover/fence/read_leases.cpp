#include "cutover/fence/read_leases.hpp"

#include <fmt/format.h>

#include "core/util/sql_text.hpp"
#include "core/util/system/interrupt.hpp"
#include "cutover/fence/guards.hpp"
#include "cutover/sql/grant_read_leases.hpp"

namespace pgreshard {

void grant_read_leases(Session& destination, const Tenants& tenants, FencingToken token,
                       const std::string& start, Duration duration) {
  destination.prepared(
      std::string(sql::grant_read_leases),
      {format_array(to_strings(tenants)), std::to_string(token.move.value),
       std::to_string(token.epoch.value), std::to_string(duration.count()), start});
}

void revoke_read_leases(Session& destination, const Tenants& tenants) {
  destination.query("DELETE FROM pgreshard.read_leases WHERE tenant = ANY ($1)",
                    {format_array(to_strings(tenants))});
}

// A pin takes its lock before it reads the lease, so each that saw a lease is in pg_locks by now.
std::optional<std::string> try_end_flipped_reads(Session& destination, const Tenants& tenants) {
  revoke_read_leases(destination, tenants);
  return describe_lock_holders(destination, tenants);
}

void end_flipped_reads(Session& destination, const Tenants& tenants) {
  constexpr Duration kPollInterval{100};
  const Deadline deadline = Clock::now() + std::chrono::minutes(1);
  while (const std::optional<std::string> readers = try_end_flipped_reads(destination, tenants)) {
    const std::string reason = fmt::format("flipped reads of {} are still running on {}: {}",
                                           describe(tenants), destination.name(), *readers);
    if (Clock::now() >= deadline) {
      throw RetryableError("lock-timeout",
                           reason + "; let them finish or end them, and run the command again");
    }
    const ReportedBlocker report(reason);
    sleep_interruptibly(kPollInterval);
  }
}

}  // namespace pgreshard
