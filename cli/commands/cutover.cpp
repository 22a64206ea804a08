#include "cli/move_commands.hpp"
#include "mover/dry_run.hpp"
#include "mover/move_controller.hpp"

namespace pgreshard {
namespace {

class CutoverCommand : public ReplicatingCommand {
 public:
  [[nodiscard]] Help help() const override {
    return {"cutover", "Cut over now, ignoring move.read_soak and move.cutover_window",
            "pgreshard cutover 42"};
  }

  std::vector<Option> options() override {
    return {make_tenants_option(tenants_), make_dry_run_option(dry_run_)};
  }

  ExitCode run(const Invocation& invocation) override {
    const Config config = invocation.load_config();
    Directory directory(config);
    const Tenants tenants =
        resolve_tenant_parts(config, directory, tenants_,
                             [](const TenantState& state) { return !has_ended(state.stage); });
    const std::vector<MoveSelection> selections =
        find_live_moves(directory, tenants, [](const TenantState& state) {
          return !has_ended(state.stage) && !state.is_reverse_replication &&
                 state.goal != Stage::aborted;
        });
    require_all_selected(tenants, selections, "is in no move",
                         "start one with `pgreshard move TENANT --to SHARD`");
    return run_and_report_moves(invocation, directory, selections, dry_run_,
                                {[&](const MoveSelection& selection) {
                                   return describe_run(config, directory, selection, Stage::hold);
                                 },
                                 [&](const MoveSelection& selection) {
                                   run_move(config, selection.move.id,
                                            {.tenants = selection.tenants,
                                             .goal = Stage::done,
                                             .skip_delays = true,
                                             .clean_up = CleanupPolicy::none});
                                 }});
  }

 private:
  std::vector<std::string> tenants_;
  bool dry_run_ = false;
};

const RegisterCommand<CutoverCommand> kCutover;

}  // namespace
}  // namespace pgreshard
