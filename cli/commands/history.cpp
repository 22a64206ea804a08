#include "core/directory/history.hpp"

#include <nlohmann/json.hpp>

#include "cli/journal.hpp"
#include "cli/move_commands.hpp"
#include "core/util/errors.hpp"

namespace pgreshard {
namespace {

class HistoryCommand : public Command {
 public:
  [[nodiscard]] Help help() const override {
    return {"history", "Show who did what, and when", "pgreshard history 42 --limit 100"};
  }

  std::vector<Option> options() override {
    return {{"TENANT", "Only what names this tenant", &tenant_},
            {"--limit", "How many of the last entries to show (default: 50)", &limit_}};
  }

  ExitCode run(const Invocation& invocation) override {
    if (limit_ < 1) {
      throw UsageError("--limit takes a number from 1 up");
    }
    const Config config = invocation.load_config();
    Directory directory(config);
    if (!tenant_.empty()) {
      tenant_ = read_tenant(config, directory, tenant_).text;
    }
    const nlohmann::json entries = read_history(directory, tenant_, limit_);
    invocation.print({{"history", entries}}, format_history(entries));
    return ExitCode::done;
  }

 private:
  std::string tenant_;
  int limit_ = 50;
};

const RegisterCommand<HistoryCommand> kHistory;

}  // namespace
}  // namespace pgreshard
