#pragma once

#include <map>
#include <string>

#include "core/config/config.hpp"

namespace pgreshard {

// Runs one of the operator's hooks, with no shell; does nothing if `command` is empty. The fact
// "tenant" arrives as PGRESHARD_TENANT. No password and no connection string reaches it. Throws an
// OperationError if it fails or exceeds hooks.timeout.
void run_hook(const HookConfig& config, const CommandLine& command,
              const std::map<std::string, std::string>& facts);

}  // namespace pgreshard
