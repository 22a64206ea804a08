#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cli/command.hpp"
#include "core/model/action.hpp"
#include "mover/move_creation.hpp"

// What the commands that act on moves have in common.
namespace pgreshard {

Option make_tenants_option(std::vector<std::string>& arguments, bool required = true);

// The tenant ids in canonical form, as PostgreSQL prints them. Needs a shard only for those that
// the directory does not know.
Tenants read_tenants(const Config& config, Directory& directory,
                     const std::vector<std::string>& arguments);

TenantId read_tenant(const Config& config, Directory& directory, const std::string& arguments);

// The same, but a split tenant stands for its parts: all of them, or those that satisfy `predicate`
// in a live move.
Tenants resolve_tenant_parts(const Config& config, Directory& directory,
                             const std::vector<std::string>& arguments,
                             const std::function<bool(const TenantState&)>& predicate = {});

// The goal for the value of --until; `done` if it is empty.
Stage parse_goal(const std::string& until);

// The live moves in which these tenants satisfy `predicate`, each with those tenants. Empty
// `tenants` means all.
std::vector<MoveSelection> find_live_moves(
    Directory& directory, const Tenants& tenants,
    const std::function<bool(const TenantState&)>& predicate);

// Throws PreconditionError for those of `tenants` that are in none of `selections`.
void require_all_selected(const Tenants& tenants, const std::vector<MoveSelection>& selections,
                          const std::string& cause, const std::string& remedy);

struct MoveOperation {
  std::function<Actions(const MoveSelection&)> describe;  // for --dry-run
  std::function<void(const MoveSelection&)> run;
  bool is_following = false;  // runs until Ctrl-C, so all moves run concurrently
};

// Runs `work` for each of `selections`, even if another fails, and prints the state of the moves.
ExitCode run_and_report_moves(const Invocation& invocation, Directory& directory,
                              const std::vector<MoveSelection>& selections, bool dry_run,
                              const MoveOperation& work);

}  // namespace pgreshard
