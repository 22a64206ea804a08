#pragma once

#include <functional>
#include <set>
#include <string>

#include "core/config/config.hpp"
#include "core/util/system/subprocess.hpp"

// The application's migration tool, as a child process.
namespace pgreshard {

// The PGAPPNAME of the command. It has no "pgreshard" prefix, which marks our own sessions.
inline constexpr const char* kCommandApplicationName = "migration under pgreshard";

// This process's environment without the variables that have one of our passwords, unless they are
// in `kept_variables`. Logs the names of those that it removes.
Environment read_inherited_environment(const Config& config,
                                       const std::set<std::string>& kept_variables);

// Adds the address of `target` to `environment`. Connects to it, because a URL may list several
// hosts or name a service. `token` may be empty.
Environment build_migration_environment(Environment environment, const Endpoint& target,
                                        const std::string& target_name, const std::string& token);

struct CommandResult {
  std::string failure;  // "exit code 1"; empty if it succeeded
  // Whether its output has an error that our triggers, or our publications, can cause.
  bool has_column_dependency_error = false;
  bool has_replica_identity_error = false;
  bool was_killed = false;  // by a signal
};

// Copies the output to standard error, each line after `prefix`, and calls `poll` every 50 ms. The
// process group is killed on any exception, and if this process dies.
CommandResult run_migration_command(const CommandLine& command, const Environment& environment,
                                    const std::string& prefix, const std::function<void()>& poll);

}  // namespace pgreshard
