#include "mover/rollback/rollback.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/move_commands.hpp"
#include "cli/output/output.hpp"
#include "core/directory/routes/routes.hpp"
#include "mover/dry_run.hpp"
#include "mover/move_controller.hpp"

namespace pgreshard {
namespace {

class RollbackCommand : public ReplicatingCommand {
 public:
  [[nodiscard]] Help help() const override {
    return {"rollback", "During the hold: return tenants, with every write made since the cutover",
            "pgreshard rollback 42"};
  }

  std::vector<Option> options() override {
    return {
        make_tenants_option(tenants_),
        {"--accept-loss", "The destination is permanently lost: discard its writes", &accept_loss_},
        make_dry_run_option(dry_run_)};
  }

  ExitCode run(const Invocation& invocation) override {
    const Config config = invocation.load_config();
    Directory directory(config);
    const Tenants tenants =
        resolve_tenant_parts(config, directory, tenants_,
                             [](const TenantState& state) { return state.stage == Stage::hold; });
    if (accept_loss_) {
      roll_back_with_loss(invocation, config, directory, tenants);
      return ExitCode::done;
    }
    std::vector<MoveSelection> selections;
    for (const MoveSelection& undone : find_moves_to_roll_back(directory, tenants)) {
      if (!dry_run_) {
        request_rollback(directory, undone.move.id, undone.tenants);
      }
      selections.append_range(
          dry_run_ ? plan_moves_to_shard(config, directory, undone.tenants, undone.move.source)
                   : create_moves_to_shard(config, directory, undone.tenants, undone.move.source,
                                           Stage::hold));
    }
    return run_and_report_moves(
        invocation, directory, selections, dry_run_,
        {[&](const MoveSelection& selection) {
           return describe_run(config, directory, selection, Stage::hold);
         },
         [&](const MoveSelection& selection) {
           run_move(config, selection.move.id,
                    {.tenants = selection.tenants, .goal = Stage::hold, .skip_delays = true});
         }});
  }

 private:
  void roll_back_with_loss(const Invocation& invocation, const Config& config, Directory& directory,
                           const Tenants& tenants) const {
    Actions actions;
    nlohmann::json list = nlohmann::json::array();
    std::string text;
    for (const Loss& loss : plan_losses(directory, tenants)) {
      if (dry_run_) {
        actions.push_back({loss.new_owner, fmt::format("take {} back, and lose {}",
                                                       describe(loss.tenants), loss.lost_writes)});
        continue;
      }
      accept_loss(config, directory, loss);
      list.push_back({{"tenants", to_strings(loss.tenants)},
                      {"from", loss.lost_shard},
                      {"to", loss.new_owner},
                      {"lost", loss.lost_writes}});
      text += fmt::format("{} now serves {} again. Lost: {}.\n", loss.new_owner,
                          describe(loss.tenants), loss.lost_writes);
      if (load_pending_fences(directory).contains(loss.lost_shard)) {
        text += fmt::format(
            "If {} returns, keep the application away from it until `pgreshard resume` or a worker "
            "has fenced it.\n",
            loss.lost_shard);
      }
    }
    if (dry_run_) {
      print_dry_run(invocation, actions);
    } else {
      invocation.print({{"losses", list}}, text.empty() ? "There is nothing to do." : text);
    }
  }

  std::vector<std::string> tenants_;
  bool accept_loss_ = false;
  bool dry_run_ = false;
};

const RegisterCommand<RollbackCommand> kRollback;

}  // namespace
}  // namespace pgreshard
