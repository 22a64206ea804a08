#include "mover/stages/abort.hpp"

#include <ranges>

#include "cli/move_commands.hpp"
#include "mover/dry_run.hpp"

namespace pgreshard {
namespace {

class AbortCommand : public ReplicatingCommand {
 public:
  [[nodiscard]] Help help() const override {
    return {"abort", "Before the cutover: remove the partial copy and all that the move created",
            "pgreshard abort 42"};
  }

  std::vector<Option> options() override {
    return {make_tenants_option(tenants_), make_dry_run_option(dry_run_)};
  }

  ExitCode run(const Invocation& invocation) override {
    const Config config = invocation.load_config();
    Directory directory(config);
    const Tenants tenants =
        resolve_tenant_parts(config, directory, tenants_,
                             [](const TenantState& state) { return is_copying(state.stage); });
    const std::vector<MoveSelection> selections = find_abortable_moves(directory, tenants);
    require_all_selected(tenants, selections, "is in no move that has yet to cut over",
                         "after a cutover, use `pgreshard rollback`");
    return run_and_report_moves(invocation, directory, selections, dry_run_,
                                {describe_abort, [&](const MoveSelection& selection) {
                                   abort(config, directory, selection);
                                 }});
  }

 private:
  // Includes a tenant whose last move was aborted, so that the command is idempotent.
  static std::vector<MoveSelection> find_abortable_moves(Directory& directory,
                                                         const Tenants& tenants) {
    std::vector<Move> moves = load_moves_of_tenants(directory, tenants);
    std::vector<MoveSelection> selections;
    Tenants remaining = tenants;
    for (const Move& move : std::views::reverse(moves)) {
      const Tenants here = intersect(remaining, move.select_tenants([](const TenantState& state) {
        return !state.is_reverse_replication;
      }));
      remaining = subtract(remaining, here);
      const Tenants found = intersect(here, move.select_tenants([](const TenantState& state) {
        return is_copying(state.stage) || state.stage == Stage::aborted;
      }));
      if (!found.empty()) {
        const bool all = move.together && !move.get_copying_tenants().empty();
        selections.push_back({move, all ? move.get_copying_tenants() : found});
      }
    }
    return selections;
  }

  static void abort(const Config& config, Directory& directory, const MoveSelection& selection) {
    abort_tenants(config, directory, selection.move.id, selection.tenants);
    const Tenants moved = subtract(
        selection.tenants, load_move(directory, selection.move.id).get_tenants_in(Stage::aborted));
    if (!moved.empty()) {
      throw PreconditionError(Problem{"move.already-cut-over", describe(moved),
                                      "was cut over before the abort could stop it",
                                      "return it with `pgreshard rollback`"});
    }
  }

  std::vector<std::string> tenants_;
  bool dry_run_ = false;
};

const RegisterCommand<AbortCommand> kAbort;

}  // namespace
}  // namespace pgreshard
