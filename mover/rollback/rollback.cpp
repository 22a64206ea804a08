#include "mover/rollback/rollback.hpp"

#include <fmt/format.h>

#include <ranges>

#include <map>

#include "core/directory/moves/seals.hpp"
#include "core/directory/routes/routes.hpp"
#include "cutover/protocol/lost_shard.hpp"
#include "mover/lease/leased_move.hpp"
#include "mover/move_controller.hpp"
#include "mover/move_creation.hpp"
#include "mover/shared/shared_rows.hpp"
#include "mover/stages/abort.hpp"

namespace pgreshard {
namespace {

// The last move of `tenant` that the operator requested and did not abort.
const Move* find_last_move(const std::vector<Move>& moves, const TenantId& tenant) {
  const auto found = std::find_if(moves.rbegin(), moves.rend(), [&](const Move& move) {
    const TenantState* state = move.find(tenant);
    return state != nullptr && !state->is_reverse_replication && state->goal != Stage::aborted;
  });
  return found == moves.rend() ? nullptr : &*found;
}

// The move that `move` reverses. `moves` must hold all moves of one of its tenants.
const Move& find_reversed_move(const Move& move, const std::vector<Move>& moves) {
  return *std::ranges::find_if(moves, [&](const Move& each) { return each.id == move.reverses; });
}

Problem make_no_old_copy_problem(const TenantId& tenant, const Move* move) {
  const std::string tenant_list = describe(Tenants{tenant});
  if (move != nullptr && is_copying(move->find(tenant)->stage)) {
    return {"rollback.not-cut-over", tenant_list,
            "has not been cut over, or its cutover was interrupted",
            "undo its move with `pgreshard abort`, or finish it with `pgreshard resume`"};
  }
  return {"rollback.no-hold", tenant_list, "is in no hold, so it has no old copy to return to",
          "move it with `pgreshard move TENANT --to SHARD`"};
}

// Without the lost shard its slot cannot be dropped. A worker or `resume` does so if it returns.
void abandon_reverse_replication(const Config& config, Directory& directory, const Loss& loss) {
  for (const Move& move : load_moves_of_tenants(directory, loss.tenants)) {
    const Tenants tenants = intersect(move.get_copying_tenants(), loss.tenants);
    if (move.source != loss.lost_shard || tenants.empty()) {
      continue;
    }
    run_with_leased_move(
        config, directory, move.id, Lease::AcquireMode::preempt, [&](LeasedMove& leased_move) {
          const StreamConfig stream_config = leased_move.get_stream_config();
          Session shard(stream_config.destination, stream_config.session_options());
          take_over(shard, stream_config);
          leased_move.enter(tenants, Stage::aborted);
          if (leased_move.record().get_copying_tenants().empty()) {
            record_stream(directory, stream_config.token, false);
          }
          return RunResult::finished;
        });
  }
}

}  // namespace

std::vector<MoveSelection> find_moves_to_roll_back(Directory& directory, const Tenants& tenants) {
  const std::vector<Move> moves = load_moves_of_tenants(directory, tenants);
  std::map<const Move*, Tenants> reversed;
  Problems problems;
  for (const TenantId& tenant : tenants) {
    const Move* move = find_last_move(moves, tenant);
    const Stage stage = move == nullptr ? Stage::done : move->find(tenant)->stage;
    if (move != nullptr && move->reverses &&
        find_reversed_move(*move, moves).find(tenant)->is_rollback_requested) {
      reversed[&find_reversed_move(*move, moves)].push_back(tenant);
    } else if (stage == Stage::hold || stage == Stage::rolled_back) {
      reversed[move].push_back(tenant);
    } else {
      problems.push_back(make_no_old_copy_problem(tenant, move));
    }
  }
  refuse_on_errors(problems);
  std::vector<MoveSelection> selections;
  selections.reserve(reversed.size());
  for (const auto& [move, group] : reversed) {
    selections.push_back({*move, group});
  }
  return selections;
}

MoveId start_reverse_replication(const Config& config, Directory& directory,
                                 const Move& earlier_move, const Tenants& tenants) {
  const std::vector<Route> routes = find_routes(directory, tenants);
  const Move reverse{
      {}, routes.front().write, earlier_move.source, earlier_move.id, earlier_move.together};
  return store_move(config, directory, {reverse, tenants, routes}, Stage::verify, true);
}

void stop_unattended_reverse_replication(const Config& config, Directory& directory) {
  for (const Move& move : load_live_moves(directory)) {
    if (move.holder.empty() && !move.get_reverse_replicated_tenants().empty()) {
      abort_tenants(config, directory, move.id, move.get_reverse_replicated_tenants());
    }
  }
}

void repair_old_copy(const Config& config, Directory& directory, const Move& earlier_move,
                     const Tenants& tenants) {
  for (const auto& [owner, group] : group_by_owner(directory, tenants)) {
    const MoveId reverse_move = start_reverse_replication(config, directory, earlier_move, group);
    run_move(config, reverse_move, {.goal = Stage::replay});
    abort_tenants(config, directory, reverse_move, group);
  }
}

std::vector<Loss> plan_losses(Directory& directory, const Tenants& tenants) {
  const std::vector<Move> moves = load_moves_of_tenants(directory, tenants);
  std::map<MoveId, Loss> losses;
  Problems problems;
  for (const TenantId& tenant : tenants) {
    const Move* move = find_last_move(moves, tenant);
    // A rollback that began before the shard was lost.
    if (move != nullptr && move->reverses && is_copying(move->find(tenant)->stage)) {
      move = &find_reversed_move(*move, moves);
    }
    const TenantState* state = move == nullptr ? nullptr : move->find(tenant);
    if (state != nullptr && state->stage == Stage::rolled_back) {
      continue;
    }
    if (state == nullptr || (state->stage != Stage::hold && state->stage != Stage::cutover)) {
      problems.push_back(make_no_old_copy_problem(tenant, move));
      continue;
    }
    const bool was_replayed = std::ranges::any_of(moves, [&](const Move& other) {
      return other.reverses == move->id && other.find(tenant) != nullptr;
    });
    const std::string what =
        fmt::format("every write that {} has taken since the cutover, {} ago{}", move->destination,
                    format_duration(state->in_stage),
                    was_replayed ? ", except those that reverse replay had brought back" : "");
    losses.try_emplace(move->id, Loss{move->id, {}, move->destination, move->source, what})
        .first->second.tenants.push_back(tenant);
  }
  refuse_on_errors(problems);
  return {std::from_range, losses | std::views::values};
}

void accept_loss(const Config& config, Directory& directory, const Loss& loss) {
  run_with_leased_move(
      config, directory, loss.move, Lease::AcquireMode::preempt, [&](LeasedMove& leased_move) {
        if (const Tenants ended = intersect(
                loss.tenants, leased_move.record().select_tenants([](const TenantState& t) {
                  return !is_legal_transition(t.stage, t.complete, Stage::rolled_back);
                }));
            !ended.empty()) {
          throw PreconditionError(make_no_old_copy_problem(ended.front(), nullptr));
        }
        abandon_reverse_replication(config, directory, loss);
        take_from_lost_shard(config, directory, loss.tenants, loss.lost_shard, loss.new_owner);
        finish_referential_actions(config, loss.new_owner, loss.tenants,
                                   get_action_retention(config));
        leased_move.enter(loss.tenants, Stage::rolled_back);
        delete_seals(directory, loss.move, loss.tenants);
        return RunResult::finished;
      });
}

}  // namespace pgreshard
