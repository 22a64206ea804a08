#include "operations/install/install.hpp"

#include "cli/command.hpp"
#include "cli/output/steps_output.hpp"
#include "mover/lease/retries.hpp"

namespace pgreshard {
namespace {

class InstallCommand : public Command {
 public:
  [[nodiscard]] Help help() const override {
    return {"install",
            "Create the directory, the fences and the sequence spacing; run it again after a "
            "schema change or a new shard",
            "pgreshard install --dry-run"};
  }

  std::vector<Option> options() override { return {make_dry_run_option(dry_run_)}; }

  ExitCode run(const Invocation& invocation) override {
    const Config config = invocation.load_file_config();
    retry_on_connection_loss([&] {
      print_steps(invocation, install_fleet(config, dry_run_), dry_run_,
                  "Installed. Next: pgreshard move TENANT --to SHARD");
    });
    return ExitCode::done;
  }

 private:
  bool dry_run_ = false;
};

const RegisterCommand<InstallCommand> kInstall;

}  // namespace
}  // namespace pgreshard
