#include "cli/move_commands.hpp"

#include <spdlog/spdlog.h>

#include <mutex>
#include <nlohmann/json.hpp>

#include "cli/output/output.hpp"
#include "cli/output/reports/move_report.hpp"
#include "core/directory/routes/routes.hpp"
#include "core/directory/routes/splits.hpp"
#include "core/ownership/schema_reader.hpp"
#include "core/util/system/parallel.hpp"
#include "mover/lease/retries.hpp"

namespace pgreshard {
namespace {

void run_each(const std::vector<MoveSelection>& selections, const MoveOperation& work) {
  std::mutex mutex;
  Problems problems;
  Problems retryable_problems;
  for_each_item(
      selections.size(), work.is_following ? selections.size() : 1,
      [&](std::size_t item, std::size_t) {
        try {
          work.run(selections[item]);
        } catch (const PreconditionError& error) {
          const std::scoped_lock lock(mutex);
          problems.append_range(error.problems());
        } catch (const Interrupted&) {
          throw;
        } catch (const OperationError& error) {
          const std::scoped_lock lock(mutex);
          const OperationError named = error.with_message(
              fmt::format("move {}: {}", selections[item].move.id.value, error.what()));
          (error.is_retryable() ? retryable_problems : problems).append_range(named.problems());
        }
      });
  if (!retryable_problems.empty() && problems.empty()) {
    throw RetryableError(retryable_problems.front().code, describe(retryable_problems));
  }
  for (const Problem& problem : retryable_problems) {
    spdlog::error("{}", describe(problem));
  }
  refuse_on_errors(problems);
}

bool has_reached_goal(Directory& directory, const MoveSelection& selection) {
  const Move move = load_move(directory, selection.move.id);
  return intersect(selection.tenants, move.select_tenants([](const TenantState& state) {
           return is_copying(state.stage) && !state.has_completed(state.goal);
         }))
      .empty();
}

// Ctrl-C is the ordinary end of a command that has nothing left to do but follow.
void run_until_stopped(Directory& directory, const std::vector<MoveSelection>& selections,
                       const MoveOperation& work) {
  try {
    run_each(selections, work);
  } catch (const Interrupted&) {
    if (!work.is_following || !std::ranges::all_of(selections, [&](const MoveSelection& selection) {
          return has_reached_goal(directory, selection);
        })) {
      throw;
    }
    spdlog::info("no longer following");
  }
}

}  // namespace

Option make_tenants_option(std::vector<std::string>& arguments, bool required) {
  return {"TENANT", required ? "The tenants" : "The tenants (default: all)", &arguments, required};
}

Tenants read_tenants(const Config& config, Directory& directory,
                     const std::vector<std::string>& arguments) {
  std::set<TenantId> distinct;
  for (const std::string& text : arguments) {
    distinct.insert({text});
  }
  Tenants tenants(distinct.begin(), distinct.end());
  const std::vector<Route> routes = find_routes(directory, tenants);
  if (std::ranges::all_of(routes, [](const Route& route) { return route.epoch != Epoch{}; })) {
    return tenants;
  }
  Session home(config.default_home());
  const std::string type = home.run("SELECT tenant_type FROM pgreshard.this_shard").front().text(0);
  tenants = canonicalize_tenants(home, type, arguments);
  const Splits splits = load_splits(directory);
  for (const TenantId& tenant : tenants) {
    if (type != "text" && parse_bucket_tenant(tenant) && find_split(splits, tenant) == nullptr) {
      throw PreconditionError(
          Problem{"split.unknown-bucket", "bucket " + tenant.text, "does not exist",
                  fmt::format("see `pgreshard route {}`", parse_bucket_tenant(tenant)->text)});
    }
  }
  return tenants;
}

TenantId read_tenant(const Config& config, Directory& directory, const std::string& arguments) {
  return read_tenants(config, directory, {arguments}).front();
}

Tenants resolve_tenant_parts(const Config& config, Directory& directory,
                             const std::vector<std::string>& arguments,
                             const std::function<bool(const TenantState&)>& predicate) {
  const Tenants named = read_tenants(config, directory, arguments);
  const Splits splits = named.empty() ? Splits() : load_splits(directory);
  Tenants parts = expand_to_parts(splits, named);
  if (!predicate || parts == named) {
    return parts;
  }
  std::set<TenantId> chosen(named.begin(), named.end());
  Tenants passing;
  for (const MoveSelection& selection :
       find_live_moves(directory, parts, [&](const TenantState& state) {
         return !state.is_reverse_replication && predicate(state);
       })) {
    for (const TenantId& part : selection.tenants) {
      chosen.erase(get_tenant_of_part(splits, part));
      passing.push_back(part);
    }
  }
  chosen.insert_range(passing);
  return {chosen.begin(), chosen.end()};
}

Stage parse_goal(const std::string& until) {
  const std::optional<Stage> stage = until.empty() ? Stage::done : parse_stage(until);
  if (!stage || *stage > Stage::done) {
    throw UsageError(
        fmt::format("--until takes planned, backfill, replay, verify, flip, cutover, "
                    "hold, cleanup or done, not \"{}\"",
                    until));
  }
  // A cutover ends with the seal, and a cleanup with the move.
  return *stage == Stage::cutover ? Stage::hold : *stage == Stage::cleanup ? Stage::done : *stage;
}

std::vector<MoveSelection> find_live_moves(
    Directory& directory, const Tenants& tenants,
    const std::function<bool(const TenantState&)>& predicate) {
  std::vector<MoveSelection> selections;
  for (Move& move : load_live_moves(directory)) {
    Tenants found = move.select_tenants(predicate);
    found = tenants.empty() ? found : intersect(found, tenants);
    if (!found.empty()) {
      selections.push_back({std::move(move), std::move(found)});
    }
  }
  return selections;
}

void require_all_selected(const Tenants& tenants, const std::vector<MoveSelection>& selections,
                          const std::string& cause, const std::string& remedy) {
  Tenants missing = tenants;
  for (const MoveSelection& selection : selections) {
    missing = subtract(missing, selection.tenants);
  }
  if (!missing.empty()) {
    throw PreconditionError(Problem{"move.not-found", describe(missing), cause, remedy});
  }
}

ExitCode run_and_report_moves(const Invocation& invocation, Directory& directory,
                              const std::vector<MoveSelection>& selections, bool dry_run,
                              const MoveOperation& work) {
  if (dry_run) {
    Actions actions;
    for (const MoveSelection& selection : selections) {
      actions.append_range(work.describe(selection));
    }
    print_dry_run(invocation, actions);
    return ExitCode::done;
  }
  run_until_stopped(directory, selections, work);
  // This connection was idle meanwhile, and may have been lost.
  retry_on_transient_error([&] {
    std::vector<Move> moves;
    moves.reserve(selections.size());
    for (const MoveSelection& selection : selections) {
      moves.push_back(load_move(directory, selection.move.id));
    }
    const MoveReport report(moves, load_live_moves(directory));
    invocation.print({{"moves", report.json()}}, report.outcome());
  });
  return ExitCode::done;
}

}  // namespace pgreshard
