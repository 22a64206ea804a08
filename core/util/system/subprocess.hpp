#pragma once

#include <map>
#include <string>

#include "core/config/config.hpp"

namespace pgreshard {

using Environment = std::map<std::string, std::string>;

// This process's environment, without PGPASSWORD and without any variable that holds a connection
// string, as those of url_env do.
Environment get_environment_without_secrets();

// What happens to a running program and its children if this process dies.
enum class OnParentDeath { continue_running, kill };

// Runs a program, with no shell, to its end. What it prints goes to our standard error. Throws
// OperationError if it fails; at the timeout or on Ctrl-C it is killed, with its children.
void run_external(const CommandLine& command, const Environment& environment, Duration timeout,
                  OnParentDeath on_parent_death = OnParentDeath::continue_running);

}  // namespace pgreshard
