#include "mover/move_creation.hpp"

#include <fmt/format.h>

#include <map>

#include "core/directory/routes/routes.hpp"
#include "core/directory/routes/splits.hpp"
#include "core/ownership/classification/covered_tables.hpp"
#include "core/util/sql_text.hpp"
#include "core/util/system/failpoint.hpp"
#include "cutover/fence/fences.hpp"
#include "mover/lease/connection_demand.hpp"
#include "mover/lease/migration_wait.hpp"
#include "mover/lease/retries.hpp"
#include "mover/move_controller.hpp"
#include "mover/stages/abort.hpp"
#include "mover/stages/cleanup.hpp"
#include "mover/stages/stages.hpp"
#include "mover/verification/sealing.hpp"
#include "planner/preflight.hpp"
#include "planner/uncovered_rows.hpp"

namespace pgreshard {
namespace {

// Whether the tenant must leave `move` before it can move to `destination`.
bool is_obstructing(const Move& move, const TenantState& state, const std::string& destination) {
  return is_copying(state.stage) ? state.goal == Stage::aborted || (state.is_reverse_replication &&
                                                                    move.destination != destination)
                                 : state.stage == Stage::cleanup && move.source == destination;
}

void finish_obstructing_moves(const Config& config, Directory& directory, const Tenants& tenants,
                              const std::string& destination) {
  for (const Move& move : load_moves_of_tenants(directory, tenants)) {
    const Tenants blocking = intersect(tenants, move.select_tenants([&](const TenantState& state) {
      return is_obstructing(move, state, destination);
    }));
    if (const Tenants copying = intersect(blocking, move.get_copying_tenants()); !copying.empty()) {
      abort_tenants(config, directory, move.id, copying);
    }
    if (const Tenants cleaning = subtract(blocking, move.get_copying_tenants());
        !cleaning.empty()) {
      run_move(config, move.id, {.tenants = cleaning});
    }
  }
}

// The existing or new move for the tenant of `route`, with no tenants; nullopt if it needs none.
std::optional<Move> choose_move(const Route& route, const std::vector<const Move*>& history,
                                const std::string& destination, Problems& problems) {
  const Move* unfinished = nullptr;
  Move new_move{{}, route.write, destination};
  for (const Move* move : history) {
    const TenantState& state = *move->find(route.tenant);
    if (is_obstructing(*move, state, destination)) {
      continue;
    }
    if (is_copying(state.stage) && move->destination != destination) {
      problems.push_back(
          {"move.already-moving", describe(Tenants{route.tenant}),
           fmt::format("is already moving to {} (move {})", move->destination, move->id.value),
           "finish that with `pgreshard resume`, or undo it with `pgreshard abort`"});
      return std::nullopt;
    }
    const bool has_arrived = move->destination == destination && route.write == destination;
    if (is_copying(state.stage) || (has_arrived && !has_ended(state.stage))) {
      unfinished = move;
    } else if (state.stage == Stage::hold && move->source == destination) {
      new_move.reverses = move->id;
    }
  }
  if (unfinished != nullptr) {
    return Move{unfinished->id, unfinished->source, destination, unfinished->reverses};
  }
  return route.write == destination ? std::nullopt : std::optional(new_move);
}

// The preflight allows a rollback no unfenced table, except one that it does not write to.
Scope exclude_unfenced_tables(Session& old_shard, const Scope& scope) {
  const std::set<std::uint32_t> fenced = find_tables_with_our_triggers(old_shard);
  auto sharding_schema = std::make_shared<ShardingSchema>(scope.sharding_schema());
  for (ClassifiedTable& table : sharding_schema->tables) {
    if (table.role == TableRole::tenant && !fenced.contains(table.oid)) {
      table.role = TableRole::local;
    }
  }
  return {sharding_schema, scope.tenants()};
}

// Such rows would collide with the copy, and an abort would delete them.
Problems find_conflicting_rows(const Endpoint& destination, const Scope& scope) {
  Session shard(destination);
  std::vector<std::string> probes;
  for (const ClassifiedTable* table : scope.sharding_schema().with_role(TableRole::tenant)) {
    if (table->paths.empty() && table->bytes > 0 && !scope.has_replicated_parents(*table)) {
      probes.push_back(fmt::format("(SELECT {}, t.{}::text FROM {} t WHERE {} LIMIT 1)",
                                   quote_literal(table->name.display()),
                                   quote_name(table->tenant_column), table->relation(),
                                   scope.selects(*table, "t")));
    }
  }
  Problems problems;
  for (const Row& row :
       probes.empty() ? Rows() : shard.run(fmt::to_string(fmt::join(probes, " UNION ALL ")))) {
    problems.push_back(
        {"destination.has-rows", row.text(0),
         fmt::format("on {} already holds rows of tenant {}, which no move is keeping there",
                     shard.name(), row.view(1)),
         "export any that are needed, and delete them with session_replication_role = replica"});
  }
  return problems;
}

}  // namespace

std::vector<MoveSelection> plan_moves_to_shard(const Config& config, Directory& directory,
                                               const Tenants& tenants,
                                               const std::string& destination) {
  directory.installation().require(config.shard(destination).name);
  const std::vector<Move> moves = load_moves_of_tenants(directory, tenants);
  std::map<TenantId, std::vector<const Move*>> histories;
  bool has_obstructing_move = false;
  for (const Move& move : moves) {
    for (const TenantState& state : move.tenants) {
      histories[state.tenant].push_back(&move);
      has_obstructing_move = has_obstructing_move ||
                             (std::binary_search(tenants.begin(), tenants.end(), state.tenant) &&
                              is_obstructing(move, state, destination));
    }
  }
  Problems problems;
  // A split tenant's base moves separately from its buckets, and after them, because they reference
  // its rows.
  const Splits splits = load_splits(directory);
  std::map<std::tuple<bool, MoveId, std::string, std::optional<MoveId>>, MoveSelection> grouped;
  for (const Route& route : find_routes(directory, tenants)) {
    if (const auto move = choose_move(route, histories[route.tenant], destination, problems)) {
      const bool is_base = std::ranges::contains(splits, route.tenant, &Split::tenant);
      MoveSelection& selection =
          grouped
              .try_emplace({is_base, move->id, move->source, move->reverses}, MoveSelection{*move})
              .first->second;
      selection.tenants.push_back(route.tenant);
      selection.planned_routes.push_back(route);
    }
  }
  std::vector<MoveSelection> selections;
  for (auto& [identity, selection] : grouped) {
    if (selection.is_new()) {
      MoveFindings findings =
          check_move(config, selection.move.source, destination, selection.tenants, true,
                     selection.move.reverses.has_value(), read_shape_fingerprint);
      if (!has_errors(findings.problems) && !selection.move.reverses && !has_obstructing_move) {
        problems.append_range(find_conflicting_rows(
            config.shard(destination), Scope(findings.destination_schema, selection.tenants)));
      }
      problems.append_range(findings.problems);
      selection.move.together = findings.together;
      selection.preflight = {findings.sharding_schema, findings.catalog_versions,
                             Clock::now() + PassedPreflight::kLifetime};
    }
    selections.push_back(std::move(selection));
  }
  refuse_on_errors(problems);
  return selections;
}

std::vector<MoveSelection> create_moves_to_shard(const Config& config, Directory& directory,
                                                 const Tenants& tenants,
                                                 const std::string& destination, Stage goal) {
  constexpr int kMaxPlanAttempts = 3;
  RetryPolicy retry_policy;
  for (int attempt = 1;;) {
    try {
      finish_obstructing_moves(config, directory, tenants, destination);
      std::vector<MoveSelection> selections =
          plan_moves_to_shard(config, directory, tenants, destination);
      for (MoveSelection& selection : selections) {
        if (selection.is_new()) {
          hit_failpoint("checked");
          selection.move.id = store_move(config, directory, selection, goal, false);
          hit_failpoint("planned");
        }
      }
      return selections;
    } catch (const ConcurrentMoveError&) {
      if (attempt++ == kMaxPlanAttempts) {
        throw;
      }
    } catch (const ConnectionLost&) {
      // If the reply to the commit was lost, planning again finds the stored move.
      retry_policy.handle_error(false, {});
    }
  }
}

MoveId store_move(const Config& config, Directory& directory, const MoveSelection& selection,
                  Stage goal, bool is_reverse_replication) {
  Move move = selection.move;
  require_connections_for_move(config, move.source, move.destination);
  for (const TenantId& tenant : selection.tenants) {
    move.tenants.push_back(
        {.tenant = tenant, .goal = goal, .is_reverse_replication = is_reverse_replication});
  }
  if (!move.reverses) {
    const ShardConfig& home = config.default_home();
    if ((move.source == home.name || move.destination == home.name) &&
        std::ranges::contains(config.tenancy.tables, TableRole::copy_referenced,
                              &TableRule::role)) {
      Session session(home);
      enforce_immutable_rows(session);
    }
    return create_move(directory, move, selection.planned_routes);
  }
  // The earlier move's lease excludes its cleanup until this move is stored.
  run_with_leased_move(
      config, directory, *move.reverses, Lease::AcquireMode::preempt, [&](LeasedMove& earlier) {
        require_no_migration(earlier.lease(), directory);
        if (earlier.reserve_connections() == RunResult::yielded) {
          return RunResult::yielded;
        }
        seal_old_copies(earlier);
        // First, because a concurrent move that reuses the old copy breaks its seal legitimately.
        require_routes_unchanged(directory, selection.planned_routes);
        if (const Tenants deleted =
                subtract(selection.tenants, earlier.record().get_tenants_in(Stage::hold));
            !deleted.empty()) {
          throw RetryableError(
              "move.cleanup-running",
              fmt::format("the old copy of {} is being deleted", describe(deleted)));
        }
        const StreamConfig stream_config = earlier.get_old_copy_stream_config();
        SessionPool old_shard = stream_config.make_reader_pool(stream_config.destination);
        take_over(old_shard[0], stream_config);
        const Scope scope = exclude_unfenced_tables(
            old_shard[0], earlier.read_scope(old_shard[0], selection.tenants));
        // Once a rule covers such a row, a repair would delete it, because the owner lacks it.
        refuse_uncovered_rows(stream_config.destination, scope.sharding_schema());
        refuse_for_tenants(
            directory, earlier.record().id,
            check_old_copy(config, directory, earlier.record(), scope, old_shard, true));
        move.id = create_move(directory, move, selection.planned_routes);
        return RunResult::finished;
      });
  return move.id;
}

}  // namespace pgreshard
