#pragma once

#include <functional>
#include <memory>

#include "core/directory/moves/lease.hpp"
#include "mover/lease/progress.hpp"

// The two loops in which a move or a mirror feed runs.
namespace pgreshard {

enum class RunResult { finished, yielded };

// One tenure of a lease.
struct LeaseContext {
  Lease& lease;
  Progress& progress;  // published with each renewal
  // Set it once the servers have answered; from then on, a refused connection is retried.
  bool& has_connected;
  // Zero at first, and longer each time that the lease was yielded.
  Duration preemption_delay;
};

// Runs `work` under the lease of move `id` until it has finished. Acquires the lease again and
// repeats `work` after it has yielded, after a transient error, and after the lease's stop token
// has interrupted it. The first run uses `acquired`, if that is not null.
void run_with_lease(const Config& config, MoveId id, Lease::AcquireMode mode,
                    const std::function<RunResult(const LeaseContext&)>& work,
                    std::unique_ptr<Lease> acquired = {});

enum class StepResult { progressed, idle, finished };

// Repeats `step` until it has finished. After an idle step, yields if another process has requested
// `lease`, and otherwise sleeps for a time that doubles up to `max_interval`.
RunResult run_follow_loop(const Lease& lease, Duration max_interval,
                          const std::function<StepResult()>& step);

}  // namespace pgreshard
