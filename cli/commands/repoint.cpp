#include <iostream>
#include <limits>
#include <nlohmann/json.hpp>

#include "cli/command.hpp"
#include "core/util/system/interrupt.hpp"
#include "cutover/routers/routers.hpp"

namespace pgreshard {
namespace {

class RepointCommand : public Command {
 public:
  [[nodiscard]] Help help() const override {
    return {"repoint", "Load the present routes into each router", "pgreshard repoint"};
  }

  std::vector<Option> options() override {
    return {{"--after-input",
             "First wait for standard input to end, and for flipped reads to expire",
             &after_input_}};
  }

  ExitCode run(const Invocation& invocation) override {
    if (after_input_) {
      std::cin.ignore(std::numeric_limits<std::streamsize>::max());
    }
    const Config config = invocation.load_config();
    if (after_input_) {
      sleep_interruptibly(config.move.max_lag);
    }
    Directory directory(config);
    directory.installation();
    Routers(config, directory).rebuild();
    const std::size_t router_count = config.pgbouncers.size() + config.command_routers.size();
    invocation.print({{"routers", router_count}}, router_count == 0
                                                      ? "No router is configured."
                                                      : "Every router follows the routes.");
    return ExitCode::done;
  }

 private:
  bool after_input_ = false;
};

const RegisterCommand<RepointCommand> kRepoint;

}  // namespace
}  // namespace pgreshard
