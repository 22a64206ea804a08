#pragma once

#include "core/directory/directory.hpp"
#include "core/model/action.hpp"
#include "planner/placement/plan_file.hpp"

namespace pgreshard {

// Takes each tenant of `plan` to its hold, continuing any earlier run. Stores the plan's moves in
// order, as max_moves allows, and runs a Scheduler on them. A failed move does not stop the others;
// the PreconditionError, or else RetryableError, is thrown at the end.
void apply_plan(const Config& config, Directory& directory, const Plan& plan);

// Runs every move's checks, and writes nothing.
Actions describe_plan(const Config& config, Directory& directory, const Plan& plan);

}  // namespace pgreshard
