#include <spdlog/spdlog.h>

#include <future>

#include "cli/move_commands.hpp"
#include "core/directory/routes/routes.hpp"
#include "cutover/protocol/lost_shard.hpp"
#include "mover/dry_run.hpp"
#include "mover/lease/retries.hpp"
#include "mover/monitors/stale_owners.hpp"
#include "mover/rollback/rollback.hpp"
#include "mover/split/parent_replication.hpp"
#include "mover/split/splitting.hpp"
#include "operations/scheduler/scheduler.hpp"

namespace pgreshard {
namespace {

class ResumeCommand : public ReplicatingCommand {
 public:
  [[nodiscard]] Help help() const override {
    return {"resume", "Continue every unfinished move to its stored goal", "pgreshard resume"};
  }

  std::vector<Option> options() override { return {make_dry_run_option(dry_run_)}; }

  ExitCode run(const Invocation& invocation) override {
    const Config config = invocation.load_config();
    Directory directory(config);
    directory.installation();
    // Concurrent with the moves, so that an unreachable shard delays no recovery.
    StaleOwnerMonitor stale_owner_monitor;
    std::future<Problems> stale_owners;
    if (!dry_run_) {
      fence_returned_shards(config, directory);
      finish_pending_splits(config, directory);
      stale_owners =
          std::async(std::launch::async, [&] { return stale_owner_monitor.check_shards(config); });
    }
    std::vector<MoveSelection> selections;
    for (Move& move : load_live_moves(directory)) {
      Tenants tenants = move.select_tenants(is_unfinished);
      if (!tenants.empty() || (move.has_stream && move.get_copying_tenants().empty())) {
        selections.push_back({std::move(move), std::move(tenants)});
      }
    }
    const ExitCode code = run_moves(invocation, config, directory, selections);
    if (!dry_run_) {
      if (const Problems found = stale_owners.get(); !found.empty()) {
        spdlog::error("{}", PreconditionError(found).what());
        return ExitCode::problem_found;
      }
      try {
        retry_on_connection_loss([&] {
          stop_unattended_reverse_replication(config, directory);
          replicate_all_parent_rows(config, directory);
        });
      } catch (const Error& error) {  // the result has been printed
        spdlog::error("{}", describe(error.problems()));
        return error.is_retryable() ? ExitCode::unfinished : ExitCode::problem_found;
      }
      if (!has_checked_all(stale_owner_monitor, directory) && code == ExitCode::done) {
        return ExitCode::unfinished;
      }
    }
    return code;
  }

 private:
  ExitCode run_moves(const Invocation& invocation, const Config& config, Directory& directory,
                     const std::vector<MoveSelection>& selections) const {
    Scheduler scheduler(config, directory, SchedulerMode::resume);
    std::map<MoveId, std::future<void>> results;
    if (!dry_run_) {
      for (const MoveSelection& selection : selections) {
        results[selection.move.id] = scheduler.submit(selection.move.id, selection.tenants);
      }
    }
    return run_and_report_moves(invocation, directory, selections, dry_run_,
                                {[&](const MoveSelection& selection) {
                                   return describe_resume(config, directory, selection);
                                 },
                                 [&](const MoveSelection& selection) {
                                   scheduler.wait_for(std::move(results.at(selection.move.id)));
                                 }});
  }

  // A shard that `rollback --accept-loss` declared lost is fenced when it returns.
  static bool has_checked_all(const StaleOwnerMonitor& stale_owner_monitor, Directory& directory) {
    auto unchecked = stale_owner_monitor.get_unchecked_shards();
    for (const auto& [shard, tenants] : load_pending_fences(directory)) {
      unchecked.erase(shard);
    }
    for (const auto& [shard, cause] : unchecked) {
      spdlog::error(
          "could not check that {} refuses the tenants that have left it ({}); "
          "run `pgreshard resume` again when it is back [guards.unchecked]",
          shard, cause);
    }
    return unchecked.empty();
  }

  static bool is_unfinished(const TenantState& part) {
    if (has_ended(part.stage) || part.is_reverse_replication) {
      return false;
    }
    if (part.stage == Stage::hold) {
      return !part.complete || (part.is_hold_expired && part.goal == Stage::done);
    }
    return true;
  }

  static Actions describe_resume(const Config& config, Directory& directory,
                                 const MoveSelection& selection) {
    Stage goal = Stage::planned;
    for (const TenantId& tenant : selection.tenants) {
      goal = std::max(goal, selection.move.find(tenant)->goal);
    }
    return goal == Stage::aborted ? describe_abort(selection)
                                  : describe_run(config, directory, selection, goal);
  }

  bool dry_run_ = false;
};

const RegisterCommand<ResumeCommand> kResume;

}  // namespace
}  // namespace pgreshard
