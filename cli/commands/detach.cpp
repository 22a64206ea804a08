#include "operations/migrate/detach.hpp"

#include "cli/command.hpp"
#include "cli/output/steps_output.hpp"

namespace pgreshard {
namespace {

class DetachCommand : public Command {
 public:
  [[nodiscard]] Help help() const override {
    return {"detach",
            "Remove pgreshard from a restored copy of a shard, such as a staging database",
            "pgreshard detach \"host=staging dbname=shop\""};
  }

  std::vector<Option> options() override {
    return {{"URL", "The copy, as a libpq connection string", &url_, true},
            make_dry_run_option(dry_run_)};
  }

  ExitCode run(const Invocation& invocation) override {
    if (url_.empty()) {
      throw UsageError("URL is empty; name the database to detach");
    }
    const Actions actions = detach_database(invocation.load_config(), {"the copy", url_}, dry_run_);
    print_steps(invocation, actions, dry_run_,
                actions.empty() ? "It has none of pgreshard's objects." : "Detached.");
    return ExitCode::done;
  }

 private:
  std::string url_;
  bool dry_run_ = false;
};

const RegisterCommand<DetachCommand> kDetach;

}  // namespace
}  // namespace pgreshard
