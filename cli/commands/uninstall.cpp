#include "operations/install/uninstall.hpp"

#include "cli/command.hpp"
#include "cli/output/steps_output.hpp"

namespace pgreshard {
namespace {

class UninstallCommand : public Command {
 public:
  [[nodiscard]] Help help() const override {
    return {"uninstall", "Remove the fences and the directory; the sequences stay spaced",
            "pgreshard uninstall --shard s1 --drop-fences"};
  }

  std::vector<Option> options() override {
    return {{"--shard", "Only this shard, which must serve no tenant", &request_.shard},
            {"--drop-fences", "Your word that no client has a stale route", &request_.drop_fences},
            make_dry_run_option(request_.dry_run)};
  }

  ExitCode run(const Invocation& invocation) override {
    print_steps(invocation, uninstall_fleet(invocation.load_config(), request_), request_.dry_run,
                "Uninstalled.");
    return ExitCode::done;
  }

 private:
  UninstallRequest request_;
};

const RegisterCommand<UninstallCommand> kUninstall;

}  // namespace
}  // namespace pgreshard
