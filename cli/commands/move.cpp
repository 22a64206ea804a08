#include "cli/move_commands.hpp"
#include "cutover/protocol/lost_shard.hpp"
#include "mover/dry_run.hpp"
#include "mover/lease/connection_demand.hpp"
#include "mover/move_controller.hpp"
#include "mover/split/splitting.hpp"

namespace pgreshard {
namespace {

class MoveCommand : public ReplicatingCommand {
 public:
  [[nodiscard]] Help help() const override {
    return {"move", "Move tenants to a shard; the same command again resumes it",
            "pgreshard move 42 43 --to s1"};
  }

  std::vector<Option> options() override {
    return {make_tenants_option(tenants_),
            {"--to", "The shard that they move to", &destination_, true},
            {"--until", "Return when this stage is complete", &until_},
            {"--follow", "Keep replaying until stopped", &follow_},
            make_dry_run_option(dry_run_)};
  }

  ExitCode run(const Invocation& invocation) override {
    const Stage goal = parse_goal(until_);
    const Config config = with_connection_pool(invocation.load_config());
    const std::string& destination = config.shard(destination_).name;
    Directory directory(config);
    directory.installation();
    if (!dry_run_) {
      finish_pending_splits(config, directory);
    }
    const Tenants tenants = resolve_tenant_parts(config, directory, tenants_);
    if (!dry_run_) {
      fence_returned_shards(config, directory);
    }

    const std::vector<MoveSelection> selections =
        dry_run_ ? plan_moves_to_shard(config, directory, tenants, destination)
                 : create_moves_to_shard(config, directory, tenants, destination, goal);
    if (selections.empty() && !dry_run_) {
      merge_colocated_splits(config, directory, tenants);
    }
    const auto describe_selection = [&](const MoveSelection& selection) {
      return describe_run(config, directory, selection, goal);
    };
    const auto run_selection = [&](const MoveSelection& selection) {
      run_move(config, selection.move.id,
               {.tenants = selection.tenants,
                .goal = goal,
                .follow = follow_,
                .preflight = selection.preflight});
    };
    return run_and_report_moves(
        invocation, directory, selections, dry_run_,
        {.describe = describe_selection, .run = run_selection, .is_following = follow_});
  }

 private:
  std::vector<std::string> tenants_;
  std::string destination_;
  std::string until_;
  bool follow_ = false;
  bool dry_run_ = false;
};

const RegisterCommand<MoveCommand> kMove;

}  // namespace
}  // namespace pgreshard
