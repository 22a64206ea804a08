#include "cli/move_commands.hpp"
#include "mover/dry_run.hpp"
#include "mover/move_controller.hpp"
#include "mover/rollback/flip_back.hpp"

namespace pgreshard {
namespace {

class FlipCommand : public ReplicatingCommand {
 public:
  [[nodiscard]] Help help() const override {
    return {"flip", "Send reads to the destination, or back", "pgreshard flip 42 --follow"};
  }

  std::vector<Option> options() override {
    return {make_tenants_option(tenants_),
            {"--back", "Return the reads; the move then waits for the operator", &back_},
            {"--follow", "Keep replaying until stopped; flipped reads need that", &follow_},
            make_dry_run_option(dry_run_)};
  }

  ExitCode run(const Invocation& invocation) override {
    const Config config = invocation.load_config();
    Directory directory(config);
    const Tenants tenants =
        resolve_tenant_parts(config, directory, tenants_,
                             [](const TenantState& state) { return is_copying(state.stage); });
    const std::vector<MoveSelection> selections =
        find_live_moves(directory, tenants, [](const TenantState& state) {
          return is_copying(state.stage) && !state.is_reverse_replication &&
                 state.goal != Stage::aborted;
        });
    require_all_selected(tenants, selections, "is in no move that has yet to cut over",
                         "start one with `pgreshard move TENANT --to SHARD --until verify`");
    const auto describe_selection = [&](const MoveSelection& selection) {
      if (back_) {
        return Actions{
            {selection.move.source, "take back the reads of " + describe(selection.tenants)}};
      }
      return describe_run(config, directory, selection, Stage::flip);
    };
    const auto run_selection = [&](const MoveSelection& selection) {
      if (back_) {
        flip_back(config, selection.move.id, selection.tenants);
      }
      if (!back_ || follow_) {
        run_move(config, selection.move.id,
                 {.tenants = selection.tenants,
                  .goal = back_ ? Stage::verify : Stage::flip,
                  .follow = follow_});
      }
    };
    return run_and_report_moves(invocation, directory, selections, dry_run_,
                                {describe_selection, run_selection, follow_});
  }

 private:
  std::vector<std::string> tenants_;
  bool back_ = false;
  bool follow_ = false;
  bool dry_run_ = false;
};

const RegisterCommand<FlipCommand> kFlip;

}  // namespace
}  // namespace pgreshard
