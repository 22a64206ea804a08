#include "core/postgres/lock_timeout.hpp"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include "core/postgres/connection/transaction.hpp"
#include "core/postgres/sql/oldest_transactions.hpp"
#include "core/util/system/interrupt.hpp"

namespace pgreshard {

void run_with_lock_timeout(Session& session, std::string_view purpose,
                           const std::function<void()>& work, Duration timeout) {
  constexpr Duration kMaxRetryDelay{2000};
  const Deadline give_up = Clock::now() + timeout;
  for (Duration retry_delay{100};; retry_delay = std::min(retry_delay * 2, kMaxRetryDelay)) {
    try {
      Transaction transaction(session, "BEGIN; SET LOCAL lock_timeout = '50ms'");
      work();
      transaction.commit();
      return;
    } catch (const SqlError& error) {
      if (!error.is(sqlstate::kLockNotAvailable) && !error.is(sqlstate::kDeadlock)) {
        throw;
      }
    }
    const std::string reason = fmt::format(
        "cannot {} on {} while other transactions hold locks (the oldest: {})", purpose,
        session.name(), session.run(std::string(sql::oldest_transactions)).front().text(0));
    if (Clock::now() + retry_delay > give_up) {
      throw RetryableError("lock-timeout",
                           reason + "; let them finish or end them, and run the command again");
    }
    spdlog::info("{}; trying again [retry.lock-timeout]", reason);
    const ReportedBlocker report(reason);
    sleep_interruptibly(retry_delay);
  }
}

}  // namespace pgreshard
