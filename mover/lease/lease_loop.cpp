#include "mover/lease/lease_loop.hpp"

#include <spdlog/spdlog.h>

#include <utility>

#include "copier/stream_config.hpp"
#include "core/util/system/interrupt.hpp"
#include "mover/lease/retries.hpp"

namespace pgreshard {
namespace {

constexpr Duration kMinPreemptionDelay = std::chrono::seconds(5);
constexpr Duration kMaxPreemptionDelay = std::chrono::minutes(10);

const char* describe_stop_request(const Lease& lease) {
  if (lease.is_migration_pending()) {
    return "a schema migration has begun";
  }
  return lease.is_lost() ? "another process has acquired the lease" : "an abort was requested";
}

RunResult run_cancellable(Lease& lease, bool& has_connected, Duration preemption_delay,
                          const std::function<RunResult(const LeaseContext&)>& work) {
  Progress progress([&](const MoveProgress& current) { lease.publish(current); });
  const BlockerListener listener = [&](const std::string& blocker) {
    progress.set_blocker(blocker);
  };
  try {
    const TaskScope scope(lease.get_stop_token(), &listener);
    return work({lease, progress, has_connected, preemption_delay});
  } catch (const Interrupted&) {
    check_interrupt();  // an enclosing task, or the process, is stopping
    throw RestartRequired(fmt::format("move {}: {}", lease.get_fencing_token().move.value,
                                      describe_stop_request(lease)));
  }
}

}  // namespace

void run_with_lease(const Config& config, MoveId id, Lease::AcquireMode mode,
                    const std::function<RunResult(const LeaseContext&)>& work,
                    std::unique_ptr<Lease> acquired) {
  // The next holder may follow for ever, so the lease is requested again; but later each time,
  // because that holder may request it in turn.
  Duration preemption_delay{};
  const auto delay_preemption = [&] {
    preemption_delay = std::clamp(preemption_delay * 2, kMinPreemptionDelay, kMaxPreemptionDelay);
  };
  for (RetryPolicy retry_policy;;) {
    std::unique_ptr<Lease> lease = std::exchange(acquired, nullptr);
    bool has_connected = false;
    Clock::time_point started;
    try {
      lease =
          lease ? std::move(lease) : std::make_unique<Lease>(config, id, mode, preemption_delay);
      started = Clock::now();
      if (run_cancellable(*lease, has_connected, preemption_delay, work) == RunResult::finished) {
        return;
      }
      spdlog::info("yielding the lease of move {} to another process [lease.yielded]", id.value);
      delay_preemption();
    } catch (const OperationError&) {
      const Clock::duration elapsed = lease ? Clock::now() - started : Clock::duration();
      if (lease && lease->get_stop_token().stop_requested()) {
        delay_preemption();
      }
      lease.reset();
      retry_policy.handle_error(has_connected, elapsed);
    }
  }
}

RunResult run_follow_loop(const Lease& lease, Duration max_interval,
                          const std::function<StepResult()>& step) {
  for (Duration interval{1};;) {
    const StepResult result = step();
    if (result == StepResult::finished) {
      return RunResult::finished;
    }
    if (result == StepResult::progressed) {
      interval = Duration(1);
    } else if (lease.is_release_requested()) {
      return RunResult::yielded;
    } else {
      sleep_interruptibly(std::exchange(interval, std::min(interval * 2, max_interval)));
    }
  }
}

}  // namespace pgreshard
