#pragma once

#include "cli/command.hpp"
#include "mover/split/splitting.hpp"

namespace pgreshard {

// For --dry-run: counts the rows of each bucket, and prints them with what would be done.
void print_split_plan(const Invocation& invocation, const Config& config, const SplitPlan& plan);

}  // namespace pgreshard
