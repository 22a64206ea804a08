#pragma once

#include <optional>

#include "mover/replication/passed_preflight.hpp"
#include "mover/state_machine.hpp"
#include "mover/wave/wave_membership.hpp"

namespace pgreshard {

struct RunOptions {
  std::optional<Tenants> tenants;  // the only ones to advance; all are replayed
  std::optional<Stage> goal;       // replaces their stored goal, once the lease is acquired
  bool copy = true;                // false leaves the tenants that are being copied as they are
  bool follow = false;             // keeps replaying for as long as any tenant is being copied
  bool skip_delays = false;        // ignores read_soak, cutover_window and `throttle --pause`
  CleanupPolicy clean_up = CleanupPolicy::if_requested;
  Lease::AcquireMode acquire_mode = Lease::AcquireMode::preempt;
  PassedPreflight preflight;
};

// Takes the tenants of move `id` from their stored stages to their goals: under the move's lease, a
// MoveController runs the actions that mover/state_machine.hpp selects. If some tenants need the
// operator, it finishes the others and then throws a PreconditionError.
void run_move(const Config& config, MoveId id, const RunOptions& options,
              WaveMembership membership = {});

}  // namespace pgreshard
