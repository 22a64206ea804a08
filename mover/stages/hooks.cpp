#include "mover/stages/hooks.hpp"

#include <boost/algorithm/string/case_conv.hpp>

#include "core/util/system/interrupt.hpp"
#include "core/util/system/subprocess.hpp"

namespace pgreshard {

void run_hook(const HookConfig& config, const CommandLine& command,
              const std::map<std::string, std::string>& facts) {
  if (command.empty()) {
    return;
  }
  Environment environment = get_environment_without_secrets();
  for (const auto& [name, value] : facts) {
    environment["PGRESHARD_" + boost::to_upper_copy(name)] = value;
  }
  // An abort of one tenant must not kill the hook of another.
  const TaskScope ignore_stop_tokens(TaskContext{});
  run_external(command, environment, config.timeout);
}

}  // namespace pgreshard
