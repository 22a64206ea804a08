#include <nlohmann/json.hpp>

#include "cli/command.hpp"
#include "cli/output/output.hpp"
#include "cli/output/reports/mirror_report.hpp"
#include "cli/output/steps_output.hpp"
#include "operations/mirror/mirror_run.hpp"
#include "operations/mirror/mirror_setup.hpp"

namespace pgreshard {
namespace {

const std::string kSlotsStay =
    "The mirror's slots hold back WAL until `pgreshard mirror` runs again, or `pgreshard mirror "
    "--stop` drops them.";

class MirrorCommand : public ReplicatingCommand {
 public:
  [[nodiscard]] Help help() const override {
    return {"mirror", "Keep a reporting database in step with all shards",
            "pgreshard mirror --to postgresql://reports/shop"};
  }

  std::vector<Option> options() override {
    return {{"--to", "The database, empty at first (default: the one of the last run)", &url_},
            {"--once", "Catch up to this moment, and return; the slots stay", &once_},
            {"--repair", "Like --once, but compare every row, and replace what differs", &repair_},
            {"--stop", "End the mirror and drop its slots; the database keeps its rows", &stop_},
            make_dry_run_option(dry_run_)};
  }

  ExitCode run(const Invocation& invocation) override {
    if (stop_ && (once_ || repair_)) {
      throw UsageError("--stop goes with neither --once nor --repair");
    }
    const Config config = invocation.load_config();
    Directory directory(config);
    if (stop_) {
      Steps steps(dry_run_);
      stop_mirror(config, directory, steps);
      print_steps(invocation, steps.actions(), dry_run_,
                  steps.actions().empty() ? "There is no mirror." : "The mirror has stopped.");
      return ExitCode::done;
    }
    const Endpoint mirror = resolve_mirror_endpoint(directory, url_);
    const Actions actions = set_up_mirror(config, directory, mirror, dry_run_);
    if (dry_run_) {
      print_dry_run(invocation, actions);
    } else if (once_ || repair_) {
      catch_up_mirror(config, mirror, repair_);
      invocation.print({{"mirror", serialize_mirror(find_mirror(directory))}},
                       "The mirror has caught up. " + kSlotsStay);
    } else {
      follow(config, mirror);
      invocation.print({{"mirror", nullptr}}, "The mirror has stopped.");
    }
    return ExitCode::done;
  }

 private:
  static void follow(const Config& config, const Endpoint& mirror) {
    try {
      follow_shards(config, mirror);
    } catch (const Interrupted& stop) {
      throw stop.with_message(stop.what() + (". " + kSlotsStay));
    }
  }

  std::string url_;
  bool once_ = false;
  bool repair_ = false;
  bool stop_ = false;
  bool dry_run_ = false;
};

const RegisterCommand<MirrorCommand> kMirror;

}  // namespace
}  // namespace pgreshard
