#include <fmt/format.h>

#include "cli/move_commands.hpp"
#include "mover/dry_run.hpp"
#include "mover/move_controller.hpp"
#include "operations/rebalance/deleted_tenants.hpp"

namespace pgreshard {
namespace {

class CleanupCommand : public ReplicatingCommand {
 public:
  [[nodiscard]] Help help() const override {
    return {"cleanup", "Delete old copies whose hold has passed, and deleted tenants' routes",
            "pgreshard cleanup 42 --now"};
  }

  std::vector<Option> options() override {
    return {make_tenants_option(tenants_, false),
            {"--now", "Skip the wait, but none of the checks", &now_},
            make_dry_run_option(dry_run_)};
  }

  ExitCode run(const Invocation& invocation) override {
    const Config config = invocation.load_config();
    Directory directory(config);
    const Tenants tenants = resolve_tenant_parts(config, directory, tenants_);
    const std::vector<MoveSelection> selections =
        find_live_moves(directory, tenants, [&](const TenantState& state) {
          return state.stage == Stage::cleanup ||
                 (state.stage == Stage::hold && (now_ || state.is_hold_expired));
        });
    require_hold_expired(directory, tenants, selections);
    using enum CleanupPolicy;
    const ExitCode exit_code = run_and_report_moves(
        invocation, directory, selections, dry_run_,
        {[&](const MoveSelection& selection) {
           return describe_stages(config, selection, Stage::hold, Stage::done);
         },
         [&](const MoveSelection& selection) {
           run_move(
               config, selection.move.id,
               {.tenants = selection.tenants, .copy = false, .clean_up = now_ ? all : all_due});
         }});
    remove_deleted_tenants(config, {.tenants = tenants, .skip_wait = now_, .dry_run = dry_run_});
    return exit_code;
  }

 private:
  // Throws PreconditionError for those of `tenants` whose old copy may not be deleted yet.
  static void require_hold_expired(Directory& directory, Tenants tenants,
                                   const std::vector<MoveSelection>& due) {
    for (const MoveSelection& selection : due) {
      tenants = subtract(tenants, selection.tenants);
    }
    if (tenants.empty()) {
      return;
    }
    Problems problems;
    for (const MoveSelection& selection :
         find_live_moves(directory, tenants, [](const TenantState& state) {
           return !has_ended(state.stage) && !state.is_reverse_replication;
         })) {
      for (const TenantId& tenant : selection.tenants) {
        const TenantState& state = *selection.move.find(tenant);
        const bool in_hold = state.stage == Stage::hold;
        problems.push_back({"cleanup.in-hold", describe(Tenants{tenant}),
                            in_hold ? fmt::format("is in its hold until {}", state.hold_until)
                                    : "has not been cut over",
                            in_hold ? "wait, or use --now, after which no rollback is possible"
                                    : "finish its move, or undo it with `pgreshard abort`"});
      }
    }
    refuse_on_errors(problems);
  }

  std::vector<std::string> tenants_;
  bool now_ = false;
  bool dry_run_ = false;
};

const RegisterCommand<CleanupCommand> kCleanup;

}  // namespace
}  // namespace pgreshard
