#pragma once

#include <string>

#include "cli/command.hpp"
#include "core/model/action.hpp"

namespace pgreshard {

// Prints the steps that a command took, and then `verdict`; or on a dry run, those that it would.
void print_steps(const Invocation& invocation, const Actions& actions, bool dry_run,
                 const std::string& verdict);

}  // namespace pgreshard
