#include <fmt/format.h>

#include "core/ownership/classification/classification.hpp"
#include "planner/init/draft_steps.hpp"
#include "planner/init/frameworks.hpp"

namespace pgreshard {
namespace {

void add_owned_branch(const Catalog& catalog, const Draft& draft, const ViaRule& branch,
                      DraftedRule& guess) {
  if (!draft.is_owned_through(branch.table.name, guess.rule.table.name)) {
    guess.rule.via.push_back(branch);
    return;
  }
  const Table* target = resolve_table(catalog.tables, branch.table.name);
  guess.decided = false;
  guess.reason +=
      fmt::format(". The rows with {} cannot move, because {} is owned through this table",
                  branch.condition, branch.table.name.display());
  if (target != nullptr && is_active_storage_variants(*target)) {
    guess.reason +=
        ": turn config.active_storage.track_variants off, and destroy the variant records";
  }
}

}  // namespace

void complete_polymorphic_rules(const Catalog& catalog, Draft& draft) {
  for (auto& [name, guess] : draft.drafted_rules) {
    std::vector<std::string> ownerless;
    for (const ViaRule& branch : guess.pending_branches) {
      const std::optional<TableRole> role = draft.find_role(branch.table.name);
      if (!role) {
        guess.decided = false;
        guess.reason += fmt::format(". The rows with {} depend on the decision for {}",
                                    branch.condition, branch.table.name.display());
      } else if (role == TableRole::tenant) {
        add_owned_branch(catalog, draft, branch, guess);
      } else {
        ownerless.push_back(branch.condition);
        guess.reason += fmt::format("; rows that point at {} stay where they are written",
                                    branch.table.name.display());
      }
    }
    guess.pending_branches.clear();
    guess.rule.ownerless_condition = fmt::to_string(fmt::join(ownerless, " OR "));
  }
}

}  // namespace pgreshard
