#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "core/directory/moves/lease.hpp"
#include "core/directory/moves/moves.hpp"
#include "core/directory/sql/abort_reverse_replication.hpp"
#include "core/directory/sql/enter_stage.hpp"
#include "core/directory/store.hpp"
#include "core/postgres/errors.hpp"
#include "core/util/errors.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

constexpr std::string_view kHoldsLease =
    "EXISTS (SELECT FROM pgreshard.moves WHERE id = $1 AND lease_epoch = $2 FOR SHARE)";

// `assignments` may use $3, the tenants, and its own values from $4 on.
template <typename... Values>
void update_tenants(Directory& directory, FencingToken token, const Tenants& tenants,
                    std::string_view assignments, const Values&... values) {
  if (!tenants.empty()) {
    const pqxx::result changed = directory.store().query(
        fmt::format("UPDATE pgreshard.move_tenants SET {} "
                    "WHERE move = $1 AND tenant = ANY ($3::text[]) AND {}",
                    assignments, kHoldsLease),
        token.move.value, token.epoch.value, format_array(to_strings(tenants)), values...);
    require_lease(changed.affected_rows() > 0, token);
  }
}

MoveId insert_move(Directory& directory, const Move& move) {
  std::vector<std::string> tenants;
  std::vector<std::string> goals;
  std::vector<std::string> standby;
  std::vector<std::string> alarms;
  for (const TenantState& each : move.tenants) {
    tenants.push_back(each.tenant.text);
    goals.emplace_back(get_stage_name(each.goal));
    standby.emplace_back(each.is_reverse_replication ? "t" : "f");
    alarms.push_back(each.alarm);
  }
  return {
      directory.store()
          .query(
              "WITH move AS (INSERT INTO pgreshard.moves (source, destination, reverses, "
              "together) VALUES ($1, $2, nullif($3::bigint, 0), $4) RETURNING id), "
              "tenants AS (INSERT INTO pgreshard.move_tenants (move, tenant, goal, standby, alarm) "
              "SELECT * FROM move, unnest($5::text[], $6::text[], $7::boolean[], $8::text[])) "
              "TABLE move",
              move.source, move.destination, move.reverses.value_or(MoveId{}).value, move.together,
              format_array(tenants), format_array(goals), format_array(standby),
              format_array(alarms))[0][0]
          .as<std::int64_t>()};
}

// The states from which `to` may be entered, as enter_stage.sql takes them.
std::string format_legal_predecessors(Stage to) {
  std::vector<std::string> states;
  for (int index = 0; index <= std::to_underlying(Stage::rolled_back); ++index) {
    const auto from = static_cast<Stage>(index);
    for (const bool is_complete : {false, true}) {
      if (is_legal_transition(from, is_complete, to)) {
        states.push_back(fmt::format("{} {}", get_stage_name(from), is_complete ? 't' : 'f'));
      }
    }
  }
  return format_array(states);
}

// `assignments` may use $3, the tenants; $4, the stage; and its own values from $6 on.
template <typename... Values>
void update_stages(Directory& directory, FencingToken token, const Tenants& tenants, Stage to,
                   std::string_view assignments, const Values&... values) {
  const pqxx::result rows = directory.store().query(
      fmt::format(fmt::runtime(sql::enter_stage), assignments), token.move.value, token.epoch.value,
      format_array(to_strings(tenants)), std::string(get_stage_name(to)),
      format_legal_predecessors(to), values...);
  require_lease(tenants.empty() || !rows.empty(), token);
  if (!rows.empty() && !rows[0][3].as<bool>()) {
    throw PermanentError(
        "move.illegal-transition",
        fmt::format("tenant {} of move {} cannot enter stage {} from {} stage {}",
                    rows[0][0].c_str(), token.move.value, get_stage_name(to),
                    rows[0][2].as<bool>() ? "complete" : "incomplete", rows[0][1].c_str()),
        "run `pgreshard resume`, which continues from the stored stage");
  }
}

// The move that those of `tenants` which request_quarantine() has marked are to wait in.
Move load_quarantine_move(Directory& directory, MoveId id, const Tenants& tenants) {
  Move move;
  for (const auto& row : directory.store().query(
           "SELECT source, destination, tenant, quarantine_goal, alarm "
           "FROM pgreshard.moves JOIN pgreshard.move_tenants ON move = id WHERE id = $1 "
           "AND tenant = ANY ($2::text[]) AND quarantine_goal IS NOT NULL AND stage <> 'aborted' "
           "FOR UPDATE OF move_tenants",
           id.value, format_array(to_strings(tenants)))) {
    move.source = row[0].c_str();
    move.destination = row[1].c_str();
    move.tenants.push_back({.tenant = {row[2].c_str()},
                            .goal = parse_stage(row[3].c_str()).value(),
                            .alarm = row[4].c_str()});
  }
  return move;
}

[[noreturn]] void throw_concurrent_move(const Tenants& tenants) {
  throw ConcurrentMoveError(
      fmt::format("another process is moving {}, or just has", describe(tenants)));
}

void require_same_routes(Directory& directory, const std::vector<Route>& planned_routes) {
  const Tenants tenants = get_tenants(planned_routes);
  if (!std::ranges::equal(find_routes(directory, tenants), planned_routes, {}, &Route::epoch,
                          &Route::epoch)) {
    throw_concurrent_move(tenants);
  }
}

}  // namespace

void require_routes_unchanged(Directory& directory, const std::vector<Route>& planned_routes) {
  const Tenants tenants = get_tenants(planned_routes);
  for (const Move& move : load_moves_of_tenants(directory, tenants)) {
    if (!intersect(tenants, move.get_copying_tenants()).empty()) {
      throw_concurrent_move(tenants);
    }
  }
  require_same_routes(directory, planned_routes);
}

MoveId create_move(Directory& directory, const Move& move,
                   const std::vector<Route>& planned_routes) {
  MoveId id;
  try {
    directory.store().transact([&] {
      id = insert_move(directory, move);
      // The insert keeps every other move of these tenants out, so their routes now stand still.
      require_same_routes(directory, planned_routes);
    });
  } catch (const SqlError& error) {
    if (error.is(sqlstate::kUniqueViolation)) {
      throw_concurrent_move(get_tenants(planned_routes));
    }
    throw;
  }
  return id;
}

void enter_stage(Directory& directory, FencingToken token, const Tenants& tenants, Stage stage) {
  const auto update = [&] {
    update_stages(directory, token, tenants, stage,
                  "complete = $6, entered_at = CASE WHEN stage = $4 THEN entered_at ELSE now() END",
                  has_ended(stage));
  };
  if (stage != Stage::aborted) {
    update();
    return;
  }
  directory.store().transact([&] {
    const Move quarantine = load_quarantine_move(directory, token.move, tenants);
    update();
    if (!quarantine.tenants.empty()) {
      insert_move(directory, quarantine);
    }
  });
}

void complete_stage(Directory& directory, FencingToken token, const Tenants& tenants) {
  update_tenants(directory, token, tenants, "complete = true");
}

void enter_hold(Directory& directory, FencingToken token, const Tenants& tenants, Duration hold,
                const std::vector<double>& pauses_ms) {
  directory.store().transact([&] {
    // An abort that was requested meanwhile is too late.
    update_stages(directory, token, tenants, Stage::hold,
                  "complete = false, entered_at = now(), "
                  "goal = replace(goal, 'aborted', 'hold'), "
                  "hold_until = now() + $6::float8 * interval '1 ms', "
                  "pause_ms = ($7::float8[])[array_position($3::text[], tenant)]",
                  static_cast<std::int64_t>(hold.count()),
                  fmt::format("{{{}}}", fmt::join(pauses_ms, ",")));
    directory.store().query(
        "UPDATE pgreshard.move_tenants t SET complete = true, entered_at = now(), alarm = '', "
        "stage = CASE earlier.destination WHEN m.source THEN 'rolled_back' ELSE 'done' END "
        "FROM pgreshard.moves m JOIN pgreshard.moves earlier ON earlier.id = m.reverses "
        "WHERE m.id = $1 AND t.move = earlier.id AND t.tenant = ANY ($2::text[])",
        token.move.value, format_array(to_strings(tenants)));
  });
}

void enter_cleanup(Directory& directory, FencingToken token, const Tenants& tenants) {
  directory.store().transact([&] {
    const Tenants rolling_back = parse_tenant_rows(directory.store().query(
        sql::abort_reverse_replication, token.move.value, format_array(to_strings(tenants))));
    enter_stage(directory, token, subtract(tenants, rolling_back), Stage::cleanup);
  });
}

void request_quarantine(Directory& directory, FencingToken token,
                        const std::map<TenantId, std::string>& alarms) {
  update_tenants(directory, token, {std::from_range, alarms | std::views::keys},
                 "quarantine_goal = nullif(goal, 'aborted'), goal = 'aborted', "
                 "alarm = ($4::text[])[array_position($3::text[], tenant)]",
                 format_array({std::from_range, alarms | std::views::values}));
}

void set_goal(Directory& directory, MoveId move, const Tenants& tenants, Stage goal) {
  directory.store().query(
      "UPDATE pgreshard.move_tenants SET goal = $3, standby = standby AND $4, alarm = '' "
      "WHERE move = $1 AND tenant = ANY ($2::text[]) AND goal <> 'aborted'",
      move.value, format_array(to_strings(tenants)), std::string(get_stage_name(goal)),
      goal <= Stage::verify);
}

void request_abort(Directory& directory, MoveId move, const Tenants& tenants) {
  // First, so that the interrupted holder cannot acquire the lease again before the caller.
  directory.store().query(
      "UPDATE pgreshard.moves SET lease_wanted = now() + interval '4 s' WHERE id = $1", move.value);
  directory.store().query(
      "UPDATE pgreshard.move_tenants SET goal = 'aborted', quarantine_goal = NULL WHERE move = $1 "
      "AND "
      "tenant = ANY ($2::text[]) AND stage NOT IN ('hold', 'cleanup', 'done', 'rolled_back')",
      move.value, format_array(to_strings(tenants)));
}

void request_rollback(Directory& directory, MoveId move, const Tenants& tenants) {
  directory.store().query(
      "UPDATE pgreshard.move_tenants SET rollback_asked = true "
      "WHERE move = $1 AND tenant = ANY ($2::text[])",
      move.value, format_array(to_strings(tenants)));
}

void invalidate_verification(Directory& directory, MoveId move, const Tenants& tenants) {
  directory.store().query(
      "UPDATE pgreshard.move_tenants SET stage = 'verify', complete = false WHERE move = $1 "
      "AND tenant = ANY ($2::text[]) AND stage IN ('verify', 'flip', 'cutover')",
      move.value, format_array(to_strings(tenants)));
}

void set_alarm(Directory& directory, MoveId move, const Tenants& tenants,
               const std::string& alarm) {
  directory.store().query(
      "UPDATE pgreshard.move_tenants SET alarm = $3 "
      "WHERE move = $1 AND tenant = ANY ($2::text[]) AND alarm <> $3",
      move.value, format_array(to_strings(tenants)), alarm);
}

}  // namespace pgreshard
