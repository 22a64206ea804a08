#pragma once

#include <string>
#include <vector>

#include "core/util/errors.hpp"
#include "mover/move_creation.hpp"
#include "planner/placement/plan_file.hpp"

// From the entries of a plan to moves in the directory.
namespace pgreshard {

struct RemainingPlan {
  std::vector<MoveSelection> stored;  // the moves that an earlier run left unfinished
  std::vector<PlannedMove> planned;   // at most move.wave_tenants each, but for linked tenants
};

// Writes nothing. Throws PreconditionError if `plan` is for another fleet, or a route has changed
// since it was made.
RemainingPlan load_remaining_plan(const Config& config, Directory& directory, const Plan& plan);

struct StoredMoves {
  std::vector<MoveSelection> moves;
  Problems problems;  // of the tenants that failed a check, or whose route has changed
};

// Stores with `goal` one move for each group of tenants with cross-tenant references, and one for
// all the others. Without `goal`, only runs the checks. Idempotent.
StoredMoves store_planned_move(const Config& config, Directory& directory, const Plan& plan,
                               const PlannedMove& planned, std::optional<Stage> goal);

}  // namespace pgreshard
