#include "operations/scheduler/plan_moves.hpp"

#include <fmt/format.h>

#include <map>
#include <ranges>
#include <set>

#include "core/directory/routes/routes.hpp"
#include "core/ownership/schema_reader.hpp"
#include "core/util/bisect.hpp"
#include "planner/cross_tenant_references.hpp"
#include "planner/placement/tenant_groups.hpp"
#include "planner/preflight.hpp"

namespace pgreshard {
namespace {

constexpr const char* kStalePlanRemedy = "take them out of the plan, or run `pgreshard plan` again";

// The tenants that are still where the plan found them.
Tenants find_unmoved_tenants(Directory& directory, const Plan& plan,
                             const PlannedMove& planned_move, Problems& problems) {
  Tenants unmoved;
  Tenants returned;
  std::map<std::string, Tenants> moved;  // by their present shard
  for (const Route& route : find_routes(directory, planned_move.tenants)) {
    if (route.write == planned_move.to) {
      continue;
    }
    if (route.write != planned_move.from) {
      moved[route.write].push_back(route.tenant);
    } else if (plan.epoch && route.epoch > *plan.epoch) {
      returned.push_back(route.tenant);
    } else {
      unmoved.push_back(route.tenant);
    }
  }
  for (const auto& [shard, tenants] : moved) {
    problems.push_back(
        {"stale-plan.moved", describe(tenants),
         fmt::format("now on {}, not on {} as the plan has it", shard, planned_move.from),
         kStalePlanRemedy});
  }
  if (!returned.empty()) {
    problems.push_back(
        {"stale-plan.route-changed", describe(returned),
         fmt::format("moved or rolled back to {} after the plan was made", planned_move.from),
         kStalePlanRemedy});
  }
  return unmoved;
}

bool has_work_left(const TenantState& part) {
  const bool is_in_hold = part.stage == Stage::hold && part.complete && !part.is_hold_expired;
  return !has_ended(part.stage) && !is_in_hold && !part.is_reverse_replication &&
         part.goal != Stage::aborted;
}

std::vector<MoveSelection> find_stored_moves(Directory& directory, const Plan& plan,
                                             Problems& problems) {
  std::map<TenantId, const std::string*> destinations;
  for (const PlannedMove& planned_move : plan.waves) {
    for (const TenantId& tenant : planned_move.tenants) {
      destinations[tenant] = &planned_move.to;
    }
  }
  std::vector<MoveSelection> stored;
  for (Move& move : load_live_moves(directory)) {
    Tenants matching;
    Tenants conflicting;
    for (const TenantState& part : move.tenants) {
      const auto planned = destinations.find(part.tenant);
      if (planned == destinations.end() || !has_work_left(part)) {
        continue;
      }
      if (*planned->second == move.destination) {
        matching.push_back(part.tenant);
      } else if (is_copying(part.stage)) {
        conflicting.push_back(part.tenant);
      }
    }
    if (!conflicting.empty()) {
      problems.push_back(
          {"stale-plan.already-moving", describe(conflicting),
           fmt::format("already moving to {} (move {})", move.destination, move.id.value),
           kStalePlanRemedy});
    }
    if (!matching.empty()) {
      stored.push_back({std::move(move), std::move(matching)});
    }
  }
  return stored;
}

// The tenants that pass the checks. Adds the problems of the others.
Tenants find_accepted_tenants(const Config& config, Directory& directory, const Tenants& tenants,
                              const std::string& destination, Problems& problems) {
  Tenants accepted;
  bisect(tenants, [&](const Tenants& subset) {
    try {
      plan_moves_to_shard(config, directory, subset, destination);
      accepted.append_range(subset);
      return false;
    } catch (const PreconditionError& error) {
      if (subset.size() == 1) {
        problems.append_range(error.problems());
      }
      return true;
    }
  });
  return accepted;
}

// Removes the groups with cross-tenant references from `tenants`, and returns them.
std::vector<Tenants> extract_linked_groups(const Config& config, const std::string& source,
                                           Tenants& tenants) {
  if (tenants.empty()) {
    return {};
  }
  Session session(config.shard(source));
  std::vector<Tenants> groups = merge_groups(
      find_referencing_pairs(session, Scope(read_sharding_schema(session, config), tenants)));
  for (Tenants& group : groups) {
    group = intersect(group, tenants);
    tenants = subtract(tenants, group);
  }
  return groups;
}

// An edited plan may exceed move.wave_tenants. Linked tenants are never separated.
std::vector<PlannedMove> split_to_size(const Config& config, PlannedMove planned) {
  std::vector<PlannedMove> moves;
  if (std::ssize(planned.tenants) > config.move.wave_tenants) {
    for (const Tenants& group : extract_linked_groups(config, planned.from, planned.tenants)) {
      moves.push_back({planned.from, planned.to, group});
    }
  }
  for (const auto chunk : planned.tenants | std::views::chunk(config.move.wave_tenants)) {
    moves.push_back({planned.from, planned.to, Tenants(std::from_range, chunk)});
  }
  return moves;
}

}  // namespace

RemainingPlan load_remaining_plan(const Config& config, Directory& directory, const Plan& plan) {
  const Installation& installation = directory.installation();
  if (!plan.fleet.empty() && plan.fleet != installation.fleet) {
    throw PreconditionError(Problem{"stale-plan.other-fleet", "the plan",
                                    "was made for another fleet, or before an uninstall",
                                    "run `pgreshard plan` again"});
  }
  Problems problems;
  RemainingPlan remaining{find_stored_moves(directory, plan, problems)};
  std::set<TenantId> in_progress;
  for (const MoveSelection& selection : remaining.stored) {
    in_progress.insert_range(selection.tenants);
  }
  for (const PlannedMove& planned_move : plan.waves) {
    installation.require(planned_move.to);
    PlannedMove unmoved{planned_move.from, planned_move.to,
                        find_unmoved_tenants(directory, plan, planned_move, problems)};
    std::erase_if(unmoved.tenants, [&](const TenantId& id) { return in_progress.contains(id); });
    remaining.planned.append_range(split_to_size(config, unmoved));
  }
  refuse_on_errors(problems);
  return remaining;
}

StoredMoves store_planned_move(const Config& config, Directory& directory, const Plan& plan,
                               const PlannedMove& planned, std::optional<Stage> goal) {
  StoredMoves result;
  const auto store = [&](const Tenants& tenants) {
    if (!tenants.empty()) {
      result.moves.append_range(
          goal ? create_moves_to_shard(config, directory, tenants, planned.to, *goal)
               : plan_moves_to_shard(config, directory, tenants, planned.to));
    }
  };
  const auto collect_problems = [&](const std::function<void()>& work) {
    try {
      work();
    } catch (const PreconditionError& error) {
      result.problems.append_range(error.problems());
    }
  };
  std::vector<Tenants> groups;
  // The unlinked tenants get the lowest move id, so it is their move that joins a wave.
  collect_problems([&] {
    Tenants unlinked = find_unmoved_tenants(directory, plan, planned, result.problems);
    groups = extract_linked_groups(config, planned.from, unlinked);
    try {
      store(unlinked);
    } catch (const PreconditionError& error) {
      // A problem of the shards would fail every tenant in turn.
      if (std::ranges::contains(error.problems(), "differences", &Problem::get_check)) {
        throw;
      }
      refuse_on_errors(check_move(config, planned.from, planned.to, unlinked, false).problems);
      store(find_accepted_tenants(config, directory, unlinked, planned.to, result.problems));
    }
  });
  for (const Tenants& group : groups) {
    collect_problems([&] { store(group); });
  }
  return result;
}

}  // namespace pgreshard
