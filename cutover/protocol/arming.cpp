#include "cutover/protocol/arming.hpp"

#include <fmt/format.h>

#include <utility>

#include "core/util/sql_text.hpp"
#include "core/util/system/interrupt.hpp"
#include "cutover/fence/guards.hpp"

namespace pgreshard {
namespace {

const std::string kOwnerChangeMark = "coalesce(pg_sequence_last_value('pgreshard.adoptions'), 0)";

}  // namespace

void Arming::arm(Session& source, const Tenants& tenants, Epoch epoch) {
  // If this fails partway, older writers have not been waited for, so no guard may count as armed
  // by this process.
  const Epoch identity = std::exchange(identity_, std::nullopt).value_or(epoch);
  source.query("SELECT pgreshard.arm_guards($1, $2, $3)",
               {format_array(to_strings(tenants)), std::to_string(epoch.value),
                std::to_string(identity.value)});
  begin_older_transaction_wait(source);
  identity_ = identity;
  armed_.insert_range(tenants);
}

void Arming::begin_older_transaction_wait(Session& source) {
  const std::int64_t owner_change_mark =
      source.run("SELECT " + kOwnerChangeMark).front().integer(0);
  awaited_ = OlderTransactions(source);
  owner_change_mark_ = owner_change_mark;
  is_first_wait_ = true;
}

std::optional<std::string> Arming::find_blocker(Session& source) {
  while (awaited_) {
    if (auto older = awaited_->find_blocker(source)) {
      return older;
    }
    // The transactions that ended may have changed rows' owners, invisibly to those that are open
    // now.
    awaited_ = is_first_wait_ ? std::optional(OlderTransactions(source)) : std::nullopt;
    is_first_wait_ = false;
  }
  return std::nullopt;
}

void Arming::close_guards(Session& source, const Tenants& tenants, Epoch attempt,
                          Deadline deadline) {
  // The server enforces the deadline, so that the wait ends even if this process is suspended.
  constexpr Duration kReplyGrace{100};
  const DeadlineGuard backstop(source, deadline + kReplyGrace);
  const auto budget = std::chrono::ceil<Duration>(deadline - Clock::now());
  try {
    const Rows closed = source.prepared(
        "SELECT pgreshard.close_guards($1, $2, $3, clock_timestamp() + $4 * interval '1 ms'), " +
            kOwnerChangeMark + ", " + build_flush_setting(Flush::deferred),
        {format_array(to_strings(tenants)), std::to_string(attempt.value),
         std::to_string(identity_.value_or(Epoch{}).value), std::to_string(budget.count())});
    if (!tenants.empty() && closed.front().integer(1) != owner_change_mark_) {
      wait_for_owner_changes(source, deadline);
    }
  } catch (const SqlError& error) {
    if (error.is(sqlstate::kLockNotAvailable) || error.is(sqlstate::kDeadlock)) {
      throw TimedOut(fmt::format("a transaction on {} did not finish within {} (move.max_pause)",
                                 source.name(), format_duration(budget)));
    }
    throw;
  }
}

void Arming::wait_for_owner_changes(Session& source, Deadline deadline) {
  OlderTransactions older(source, OlderTransactions::WaitingPins::ignore);
  while (const auto blocker = older.find_blocker(source)) {
    if (Clock::now() >= deadline) {
      // The next attempt does its waiting outside the pause.
      begin_older_transaction_wait(source);
      throw TimedOut(fmt::format("rows have changed owner, perhaps unseen by {}", *blocker));
    }
    sleep_interruptibly(Duration(1));
  }
}

void Arming::forget(const Tenants& tenants) {
  for (const TenantId& tenant : tenants) {
    armed_.erase(tenant);
  }
}

}  // namespace pgreshard
