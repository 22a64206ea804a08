#pragma once

#include <map>
#include <string>

// The arithmetic of shards.NAME.max_connections, as pure functions.
//
// Waiting for single connections would deadlock, and could happen in a cutover's pause. So a move
// reserves its peak on each server before it starts, all or nothing, and never waits afterwards.
// A process reserves what it needs outside its moves, without waiting.
namespace pgreshard {

// By server; see get_server_name().
using ConnectionCounts = std::map<std::string, int>;

// Never reserved: for short commands, such as `status` and `place`, and for cutover recovery.
inline constexpr int kConnectionHeadroom = 2;

// The peak of one or more moves.
struct ConnectionDemand {
  ConnectionCounts fixed;
  ConnectionCounts per_worker;

  void add(const std::string& server, int fixed_count, int count_per_worker = 0);
  void add(const ConnectionDemand& other);
  [[nodiscard]] ConnectionCounts get_peak(int parallelism) const;
};

// What is reserved on one server, as the moves that ask for admission see it.
struct ServerUsage {
  int limit = 0;
  int by_processes = 0;  // and by mirror feeds, which never queue either
  int by_other_moves = 0;
  int by_same_moves = 0;  // by the previous holders of their leases, whose share they inherit

  [[nodiscard]] int get_available() const;
};

// A server that is absent has no limit.
using FleetUsage = std::map<std::string, ServerUsage>;

// The highest parallelism, up to `max_parallelism`, whose peak is available. 0 if there is none.
int fit_parallelism(const ConnectionDemand& demand, int max_parallelism, const FleetUsage& usage);

// The server for which a move with this demand must wait; empty if it may start. It waits only
// where another move has a reservation, because processes may never release theirs.
std::string find_blocking_server(const ConnectionDemand& demand, const FleetUsage& usage);

}  // namespace pgreshard
