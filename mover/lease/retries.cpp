#include "mover/lease/retries.hpp"

#include <spdlog/spdlog.h>

#include "copier/stream_config.hpp"
#include "core/postgres/errors.hpp"
#include "core/util/system/interrupt.hpp"

namespace pgreshard {
namespace {

constexpr int kMaxFailures = 30;  // about two minutes
// An error after this much running time is unrelated to the earlier ones.
constexpr std::chrono::seconds kHealthyRunTime{30};
// The same for an identical error, which may recur at the end of a slow step.
constexpr std::chrono::hours kRecurrenceWindow{1};
constexpr int kMaxPermanentErrors = 3;
constexpr int kMaxUndecodableStreams = 3;

}  // namespace

void RetryPolicy::handle_error(bool has_connected, Clock::duration elapsed) {
  has_connected_ = has_connected_ || has_connected;
  if (elapsed > kHealthyRunTime) {
    failure_count_ = 0;
  }
  ++failure_count_;
  try {
    throw;
  } catch (const UndecodableStream& cause) {
    resync_count_ = elapsed > kRecurrenceWindow ? 1 : resync_count_ + 1;
    if (resync_count_ > kMaxUndecodableStreams) {
      throw PermanentError(
          "stream.undecodable",
          fmt::format("{}; {} new slots failed too", cause.what(), kMaxUndecodableStreams),
          "stop the writes that the source's log names, such as of a bytea value over 512 MB, and "
          "run the command again");
    }
    spdlog::warn("{}; creating a new slot, and repairing the copy by checksum [repair.required]",
                 cause.what());
  } catch (const RestartRequired& cause) {
    spdlog::info("{}; restarting from the stored state", cause.what());
    sleep_interruptibly(failure_count_ <= 2 ? Duration(0) : get_retry_delay());
  } catch (const Unreachable& error) {
    retry_if(has_connected_, error);
  } catch (const ConnectionLost& error) {
    has_connected_ = true;
    retry_if(true, error);
  } catch (const TimedOut& error) {
    retry_if(has_connected_ && count_error(error, elapsed) <= kMaxPermanentErrors, error);
  } catch (const SqlError& error) {
    // A schema change or a lost slot often shows as an error first.
    retry_if(has_connected_ && (error.get_kind() == SqlError::Kind::transient ||
                                count_error(error, elapsed) <= kMaxPermanentErrors),
             error);
  }
}

int RetryPolicy::count_error(const OperationError& error, Clock::duration elapsed) {
  const bool is_identical = std::exchange(last_error_, error.what()) == error.what();
  error_count_ =
      elapsed > (is_identical ? kRecurrenceWindow : kHealthyRunTime) ? 1 : error_count_ + 1;
  return error_count_;
}

void RetryPolicy::retry_if(bool should_retry, const OperationError& error) const {
  if (!should_retry) {
    throw;
  }
  if (failure_count_ > kMaxFailures) {
    // A plain OperationError, which an enclosing RetryPolicy does not retry again.
    throw error.with_message(
        fmt::format("{}; gave up after {} attempts", error.what(), failure_count_));
  }
  spdlog::warn("{}; trying again in {} [retry.{}]", error.what(),
               format_duration(get_retry_delay()), error.problems().front().code);
  sleep_interruptibly(get_retry_delay());
}

Duration RetryPolicy::get_retry_delay() const {
  return std::min(Duration(50) * (1 << std::min(failure_count_, 10)), Duration(5000));
}

void retry_on_connection_loss(const std::function<void()>& work) {
  for (RetryPolicy retry_policy;;) {
    const Clock::time_point started = Clock::now();
    try {
      work();
      return;
    } catch (const ConnectionLost&) {
      retry_policy.handle_error(false, Clock::now() - started);
    }
  }
}

}  // namespace pgreshard
