#include "mover/move_controller.hpp"

#include <experimental/scope>

#include "core/directory/schema_migration.hpp"
#include "core/util/system/interrupt.hpp"
#include "mover/lease/connection_demand.hpp"
#include "mover/lease/migration_wait.hpp"
#include "mover/quarantine.hpp"
#include "mover/split/splitting.hpp"
#include "mover/stages/abort.hpp"
#include "mover/stages/cleanup.hpp"
#include "mover/stages/cutover.hpp"
#include "mover/stages/stages.hpp"
#include "mover/wave/wave_stream.hpp"

namespace pgreshard {
namespace {

constexpr Duration kMaxFollowInterval{100};
constexpr Duration kHoldCheckInterval{1000};

Tenants get_selected_tenants(const Move& move, const RunOptions& options) {
  const Tenants all = move.select_tenants([](const TenantState& t) { return !has_ended(t.stage); });
  return options.tenants && !move.together ? intersect(all, *options.tenants) : all;
}

bool needs_reserved_connections(MoveAction action) {
  return action != MoveAction::recover_cutover && action != MoveAction::close_stream &&
         action != MoveAction::none;
}

// The abort of a move to an old copy compares that copy with its owner.
bool is_blocked_by_migration(MoveAction action, const Move& move) {
  return action == MoveAction::abort ? move.reverses.has_value()
                                     : needs_reserved_connections(action);
}

// Runs a move for one tenure of its lease. A tenant that fails by itself is added to `problems`,
// with its id as the object, and is advanced no further.
class MoveController {
 public:
  MoveController(LeasedMove& move, const RunOptions& options, PassedPreflight preflight,
                 Problems& problems)
      : move_(move), options_(options), preflight_(std::move(preflight)), problems_(problems) {}

  RunResult run() {
    const std::experimental::scope_exit detach([&] { close_stream(); });
    // Flipped reads expire unless a sync point renews them within max_lag.
    const Duration interval = std::min(kMaxFollowInterval, move_.config().move.max_lag / 4);
    try {
      return run_follow_loop(move_.lease(), interval, [&] {
        const ActionOptions options = get_action_options();
        return run_action(select_next_action(move_.record().tenants, options), options);
      });
    } catch (const PreconditionError&) {
      cancel_cutover_and_flip();
      throw;
    } catch (const OperationError&) {
      // After the lease's own stop request, the move continues under a new lease.
      if (stop_requested() && !move_.lease().get_stop_token().stop_requested()) {
        cancel_cutover_and_flip();
      }
      throw;
    }
  }

  // The tenants that a failure of run() has stopped.
  [[nodiscard]] Tenants get_blocked_tenants() const {
    return cleaning_.empty() ? move_.record().get_copying_tenants() : cleaning_;
  }

 private:
  StepResult run_action(const NextAction& next, const ActionOptions& options) {
    if (move_.lease().is_migration_pending() &&
        is_blocked_by_migration(next.action, move_.record())) {
      wait_for_migration(move_.lease(), move_.progress());
      return StepResult::idle;
    }
    if (needs_reserved_connections(next.action) &&
        move_.reserve_connections() == RunResult::yielded) {
      return StepResult::idle;
    }
    switch (next.action) {
      case MoveAction::recover_cutover:
        recover_cutovers(move_);
        phase_ = RunPhase::recovered;
        break;
      case MoveAction::abort:
        run_abort_stage(move_);
        break;
      case MoveAction::seal:
        run_seal_stage(move_, replicator_.get());
        break;
      case MoveAction::backfill:
        open_stream();
        run_backfill_stage(move_, *replicator_);
        phase_ = RunPhase::synchronized;
        break;
      case MoveAction::replay:
        run_replay_stage(move_, *replicator_, next.tenants);
        phase_ = RunPhase::caught_up;
        break;
      case MoveAction::verify:
        problems_.append_range(run_verify_stage(move_, *replicator_, next.tenants));
        break;
      case MoveAction::flip:
        run_flip_stage(move_, *replicator_, next.tenants);
        break;
      case MoveAction::cut_over:
        return cutover_stage_->run(next.tenants) ? StepResult::progressed : apply_sync_point();
      case MoveAction::follow:
        return follow(options);
      case MoveAction::suspend_stream:
      case MoveAction::close_stream:
        drop_unused_stream(move_);
        drop_prepared_stream(move_);
        close_stream();
        move_.reload();
        break;
      case MoveAction::clean_up:
        if (wait_while_paused(move_) == RunResult::yielded) {
          return StepResult::idle;
        }
        cleaning_ = next.tenants;
        problems_.append_range(run_cleanup_stage(move_, next.tenants));
        break;
      case MoveAction::none:
        return StepResult::finished;
    }
    return StepResult::progressed;
  }

  ActionOptions get_action_options() {
    const MoveConfig& config = move_.config().move;
    ActionOptions options{
        .phase = phase_,
        .selected = {std::from_range, get_selected_tenants(move_.record(), options_)},
        .copy = options_.copy,
        .follow = options_.follow && problems_.empty(),
        .skip_delays = options_.skip_delays,
        .clean_up = options_.clean_up,
        .read_soak = config.read_soak,
        .is_paused =
            (is_cutover_pending() || is_cleanup_pending()) && replicator_->throttle().is_paused(),
        .is_window_open = !config.cutover_window ||
                          config.cutover_window->contains(std::chrono::system_clock::now())};
    for (const Problem& problem : problems_) {
      options.selected.erase({problem.object});
    }
    return options;
  }

  [[nodiscard]] bool is_cutover_pending() const {
    return phase_ == RunPhase::caught_up && !options_.skip_delays &&
           std::ranges::any_of(move_.record().tenants, [](const TenantState& tenant) {
             return tenant.needs_stage(Stage::cutover);
           });
  }

  [[nodiscard]] bool is_cleanup_pending() const {
    return replicator_ &&
           std::ranges::any_of(move_.record().tenants, &TenantState::is_hold_expired);
  }

  void open_stream() {
    require_connections_for_move(move_.config(), move_.record().source, move_.record().destination);
    replicator_ = std::make_unique<MoveReplicator>(move_);
    replicator_->open(std::exchange(preflight_, {}));
    cutover_stage_.emplace(move_, *replicator_, problems_);
    const Move& record = move_.record();
    set_alarm(move_.directory(), record.id,
              intersect(get_selected_tenants(record, options_), record.get_copying_tenants()), "");
    replicator_->set_flipped_tenants(get_flipped_tenants(move_));
  }

  void close_stream() noexcept {
    cutover_stage_.reset();
    replicator_.reset();
    detach_from_wave(move_);
    phase_ = RunPhase::closed;
  }

  StepResult follow(const ActionOptions& options) {
    cutover_stage_->disarm();
    std::string delay;
    for (const TenantState& tenant : move_.record().tenants) {
      delay = delay.empty() ? get_cutover_delay(tenant, options) : delay;
    }
    move_.progress().advance("following");
    move_.progress().wait(delay);
    if (!replicator_->is_idle()) {
      return apply_sync_point();
    }
    reload_timers();
    return StepResult::idle;
  }

  StepResult apply_sync_point() {
    replicator_->catch_up();
    replicator_->get_stream().get_sync_points().release_snapshot();
    reload_timers();
    return StepResult::idle;
  }

  // The soak and the hold are measured by the directory's clock.
  void reload_timers() {
    if (is_cutover_pending() ||
        (Clock::now() >= next_hold_check_ && !move_.record().get_tenants_in(Stage::hold).empty())) {
      move_.reload();
      next_hold_check_ = Clock::now() + kHoldCheckInterval;
    }
  }

  // No process will replay from now on, so no tenant may stay armed or flipped.
  void cancel_cutover_and_flip() {
    if (phase_ != RunPhase::synchronized && phase_ != RunPhase::caught_up) {
      return;
    }
    const Uninterruptible finish;
    cutover_stage_->disarm();
    if (const Tenants flipped = get_flipped_tenants(move_); !flipped.empty()) {
      replicator_->cutover_protocol().cancel_cutover(flipped);
    }
  }

  LeasedMove& move_;
  const RunOptions& options_;
  PassedPreflight preflight_;
  Problems& problems_;
  RunPhase phase_ = RunPhase::acquired;
  Deadline next_hold_check_;
  Tenants cleaning_;  // those of the last clean_up action
  // Both exist from open_stream() to close_stream().
  std::unique_ptr<MoveReplicator> replicator_;
  std::optional<CutoverStage> cutover_stage_;
};

}  // namespace

void run_move(const Config& config, MoveId id, const RunOptions& options,
              WaveMembership membership) {
  Directory directory(config);
  std::optional<Stage> goal = options.goal;
  PassedPreflight preflight = options.preflight;
  Problems tenant_problems;  // of the last tenure of the lease
  Problems problems;
  // A command that was running when a migration began waits for it, also if it fails.
  bool is_new_command = options.acquire_mode == Lease::AcquireMode::preempt;
  const auto run_once = [&](LeasedMove& move) {
    if (std::exchange(is_new_command, false) && move.lease().is_migration_pending() &&
        !is_schema_migration_running(directory)) {
      recover_cutovers(move);
      require_no_migration(move.lease(), directory);
    }
    if (goal) {
      move.set_goal(get_selected_tenants(move.record(), options), *goal);
      goal.reset();
    }
    tenant_problems.clear();
    MoveController controller(move, options, std::exchange(preflight, {}), tenant_problems);
    try {
      return controller.run();
    } catch (const PreconditionError& error) {
      if (const Problems found = quarantine_rejected_tenants(move, error); !found.empty()) {
        problems.append_range(found);
        throw RestartRequired(fmt::format("{} tenant(s) were quarantined", found.size()));
      }
      set_alarm(directory, id, controller.get_blocked_tenants(), error.what());
      throw;
    }
  };
  try {
    run_with_leased_move(config, directory, id, options.acquire_mode, run_once,
                         std::move(membership));
    refuse_for_tenants(directory, id, tenant_problems);
  } catch (const PreconditionError& error) {
    problems.append_range(error.problems());
  }
  refuse_on_errors(problems);
  merge_colocated_splits(config, directory, load_move(directory, id).get_tenants_in(Stage::done));
}

}  // namespace pgreshard
