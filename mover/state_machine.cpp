#include "mover/state_machine.hpp"

#include <fmt/format.h>

#include <optional>

#include "mover/replication/throttle.hpp"

namespace pgreshard {
namespace {

bool is_due_for_cleanup(const TenantState& tenant, CleanupPolicy policy) {
  using enum CleanupPolicy;
  if (policy == none || tenant.stage != Stage::hold) {
    return policy != none && tenant.stage == Stage::cleanup;
  }
  return policy == all ||
         (tenant.is_hold_expired && (policy == all_due || tenant.goal == Stage::done));
}

// Other tenants may follow for ever. A cleanup that has failed would interrupt them again and
// again.
bool interrupts_following(const TenantState& tenant, const ActionOptions& options) {
  return options.clean_up == CleanupPolicy::all_due && options.phase >= RunPhase::synchronized &&
         !options.is_paused && tenant.alarm.empty() && is_due_for_cleanup(tenant, options.clean_up);
}

// For a selected tenant that is being copied. Returns nullopt if it has reached its goal.
std::optional<MoveAction> get_copy_action(const TenantState& tenant, const ActionOptions& options) {
  if (tenant.goal == Stage::planned || tenant.is_aborting()) {
    return std::nullopt;
  }
  // From `replay` on, reaching the goal again means catching up.
  const bool must_catch_up = tenant.goal >= Stage::replay;
  if (options.phase < RunPhase::synchronized &&
      (must_catch_up || options.follow || tenant.needs_stage(Stage::backfill))) {
    return MoveAction::backfill;
  }
  if (must_catch_up && options.phase < RunPhase::caught_up) {
    return MoveAction::replay;
  }
  if (tenant.needs_stage(Stage::verify)) {
    return MoveAction::verify;
  }
  // Without a soak, reads switch in the cutover's own pause.
  const bool must_soak = options.read_soak > Duration(0) && !options.skip_delays;
  if (tenant.needs_stage(Stage::flip) && (tenant.goal == Stage::flip || must_soak)) {
    return MoveAction::flip;
  }
  if (tenant.needs_stage(Stage::cutover)) {
    return get_cutover_delay(tenant, options).empty() ? MoveAction::cut_over : MoveAction::follow;
  }
  return std::nullopt;
}

}  // namespace

MoveAction get_next_action(const TenantState& tenant, const ActionOptions& options) {
  using enum MoveAction;
  if (tenant.stage == Stage::cutover && options.phase == RunPhase::acquired) {
    return recover_cutover;
  }
  // A later request stops the lease's token, so the run starts again in phase `acquired`.
  if (tenant.is_aborting() && options.phase < RunPhase::synchronized) {
    return abort;
  }
  if (tenant.needs_seal()) {
    return seal;
  }
  const bool is_selected = options.selected.contains(tenant.tenant);
  if (options.phase == RunPhase::closed) {
    return is_selected && is_due_for_cleanup(tenant, options.clean_up) ? clean_up : none;
  }
  if (!is_copying(tenant.stage)) {
    return is_selected && interrupts_following(tenant, options) ? suspend_stream : close_stream;
  }
  const MoveAction at_goal =
      options.follow && options.phase >= RunPhase::synchronized ? follow : close_stream;
  return is_selected && options.copy ? get_copy_action(tenant, options).value_or(at_goal) : at_goal;
}

NextAction select_next_action(const std::vector<TenantState>& tenants,
                              const ActionOptions& options) {
  NextAction next;
  for (const TenantState& tenant : tenants) {
    const MoveAction action = get_next_action(tenant, options);
    if (action < next.action) {
      next = {action, {}};
    }
    if (action == next.action) {
      next.tenants.push_back(tenant.tenant);
    }
  }
  return next;
}

std::string get_cutover_delay(const TenantState& tenant, const ActionOptions& options) {
  if (options.skip_delays || !tenant.needs_stage(Stage::cutover) ||
      !options.selected.contains(tenant.tenant)) {
    return "";
  }
  if (options.is_paused) {
    return kPausedReason;
  }
  if (tenant.stage == Stage::flip && tenant.in_stage < options.read_soak) {
    return fmt::format("reads soak for another {} (move.read_soak)",
                       format_duration(options.read_soak - tenant.in_stage));
  }
  return options.is_window_open ? "" : "the cutover window is closed (move.cutover_window)";
}

}  // namespace pgreshard
