#include "core/directory/budget/reservations.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <random>
#include <ranges>

#include "core/directory/moves/work.hpp"
#include "core/directory/sql/select_reservations.hpp"
#include "core/directory/store.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

// A lock's first key is a hash of the server's name. Its second is |owner| * kCountModulus + count,
// with the owner's sign. A move is a positive owner, and a feed or a process a negative one.
constexpr int kCountModulus = 512;
constexpr int kMoveModulus = 1 << 21;

int get_move_owner(MoveId move) {
  return static_cast<int>(move.value % kMoveModulus) + 1;
}

// Random, because process ids repeat across hosts and containers.
int get_process_owner() {
  static const int owner =
      -(kMoveModulus + 1 + static_cast<int>(std::random_device()() % (kMoveModulus - 1)));
  return owner;
}

struct Reservation {
  std::string server;
  int owner = 0;
  int count = 0;
};

std::vector<Reservation> read_reservations(Directory& directory,
                                           const std::vector<std::string>& servers) {
  std::vector<Reservation> reservations;
  for (const auto& row : directory.store().query(sql::select_reservations, format_array(servers),
                                                 kCountModulus, kMoveModulus)) {
    reservations.push_back({row[0].c_str(), row[1].as<int>(), row[2].as<int>()});
  }
  return reservations;
}

// Until the end of the transaction.
void serialize_admission(Directory& directory) {
  directory.store().query(
      "SELECT pg_advisory_xact_lock(hashtextextended('pgreshard connections', 0))");
}

void lock_reservation(Directory& directory, int owner, const ConnectionCounts& counts) {
  std::string statements;
  for (const auto& [server, count] : counts) {
    const int key = (std::abs(owner) * kCountModulus) + std::min(count, kCountModulus - 1);
    statements +=
        fmt::format("SELECT pg_advisory_lock_shared(hashtext({}), {});",
                    quote_literal("pgreshard connections " + server), owner < 0 ? -key : key);
  }
  directory.store().add_session_state(statements);
}

}  // namespace

FleetUsage read_fleet_usage(Directory& directory, const ConnectionCounts& limits,
                            const std::vector<MoveId>& moves) {
  FleetUsage usage;
  for (const auto& [server, limit] : limits) {
    usage[server].limit = limit;
  }
  for (const auto& [server, owner, count] :
       read_reservations(directory, {std::from_range, limits | std::views::keys})) {
    if (owner < 0) {
      usage[server].by_processes += count;
    } else if (std::ranges::contains(moves, owner, get_move_owner)) {
      usage[server].by_same_moves += count;
    } else {
      usage[server].by_other_moves += count;
    }
  }
  return usage;
}

Admission decide_admission(const ConnectionRequest& request, const FleetUsage& usage) {
  const std::string server = find_blocking_server(request.demand, usage);
  if (server.empty()) {
    return {std::max(1, fit_parallelism(request.demand, request.max_parallelism, usage))};
  }
  const ServerUsage& blocking = usage.at(server);
  return {0, server,
          fmt::format("needs {} connections on {}, where max_connections = {} leaves {} free",
                      request.demand.get_peak(1).at(server), server, blocking.limit,
                      blocking.get_available())};
}

Admission try_reserve_for_move(Directory& directory, MoveId move,
                               const ConnectionRequest& request) {
  Admission admission;
  directory.store().transact([&] {
    serialize_admission(directory);
    admission = decide_admission(request, read_fleet_usage(directory, request.limits, {move}));
    if (admission.parallelism > 0) {
      lock_reservation(directory, get_move_owner(move),
                       request.demand.get_peak(admission.parallelism));
    }
  });
  return admission;
}

void reserve_for_process(Directory& directory, const ConnectionCounts& counts) {
  lock_reservation(directory, get_process_owner(), counts);
}

int reserve_for_feed(Directory& directory, MoveId feed, const ConnectionRequest& request) {
  int parallelism = 1;
  directory.store().transact([&] {
    serialize_admission(directory);
    parallelism = std::max(1, fit_parallelism(request.demand, request.max_parallelism,
                                              read_fleet_usage(directory, request.limits, {})));
    lock_reservation(directory, -get_move_owner(feed), request.demand.get_peak(parallelism));
  });
  return parallelism;
}

bool inherit_reservation(Directory& directory, MoveId move) {
  std::string statements;
  for (const auto& row : directory.store().query(
           "SELECT DISTINCT classid::integer, objid::integer FROM pgreshard.shards JOIN pg_locks "
           "ON classid = hashtext('pgreshard connections ' || name)::oid "
           "WHERE locktype = 'advisory' AND objsubid = 2 AND objid::integer / $1::integer = $2 "
           "AND database = (SELECT oid FROM pg_database WHERE datname = current_database())",
           kCountModulus, get_move_owner(move))) {
    statements +=
        fmt::format("SELECT pg_advisory_lock_shared({}, {});", row[0].as<int>(), row[1].as<int>());
  }
  if (!statements.empty()) {
    directory.store().add_session_state(statements);
  }
  return !statements.empty();
}

void preempt_idle_moves(Directory& directory, const std::string& server, MoveId waiting_move) {
  const std::vector<Reservation> reservations = read_reservations(directory, {server});
  for (const MoveWork& move : find_work(directory)) {
    if (move.is_idle && move.is_leased && move.id != waiting_move &&
        std::ranges::contains(reservations, get_move_owner(move.id), &Reservation::owner)) {
      directory.store().query(
          "UPDATE pgreshard.moves SET lease_wanted = now() + interval '1 s' WHERE id = $1 "
          "RETURNING set_config('synchronous_commit', 'off', true)",
          move.id.value);
    }
  }
}

void publish_queue_reason(Directory& directory, MoveId move, const std::string& reason) {
  directory.store().query(
      "UPDATE pgreshard.moves SET lease_expires = now() + interval '4 s', "
      "progress = jsonb_build_object('waiting', $2::text) WHERE id = $1 AND lease_epoch IS NULL "
      "AND (lease_expires IS NULL OR lease_expires < now() + interval '2 s') "
      "RETURNING set_config('synchronous_commit', 'off', true)",
      move.value, reason);
}

}  // namespace pgreshard
