#pragma once

#include <string>
#include <vector>

#include "core/directory/budget/connection_budget.hpp"
#include "core/directory/directory.hpp"
#include "core/model/ids.hpp"

// Connection reservations of all processes, as shared advisory locks in the directory. One lasts as
// long as the Directory that made it: it is restored after a reconnection, and ends with its
// process. It belongs to a move or a process; several of the same owner count once, as the largest.
namespace pgreshard {

struct ConnectionRequest {
  ConnectionDemand demand;
  ConnectionCounts limits;
  int max_parallelism = 1;
};

struct Admission {
  int parallelism = 0;  // 0: nothing was reserved, because of `blocking_server`
  std::string blocking_server;
  std::string reason;
};

// The usage of the servers in `limits`, as `moves` see it.
FleetUsage read_fleet_usage(Directory& directory, const ConnectionCounts& limits,
                            const std::vector<MoveId>& moves);

// The decision for one move. Reserves nothing.
Admission decide_admission(const ConnectionRequest& request, const FleetUsage& usage);

// Decides and reserves atomically. Precondition: the caller holds the lease of `move`.
Admission try_reserve_for_move(Directory& directory, MoveId move, const ConnectionRequest& request);

// These two always succeed. The second returns the parallelism that fits, or else 1.
void reserve_for_process(Directory& directory, const ConnectionCounts& counts);
int reserve_for_feed(Directory& directory, MoveId feed, const ConnectionRequest& request);

// Shares the reservation that the holder of the lease of `move` has, so that no other move can take
// it while the lease passes to the caller. Returns whether there was one.
bool inherit_reservation(Directory& directory, MoveId move);

// Requests the leases of the moves that have a reservation on `server` and have reached their goal,
// except `waiting_move`. They yield, and queue for connections again.
void preempt_idle_moves(Directory& directory, const std::string& server, MoveId waiting_move);

// Has `status` show `reason` for the next few seconds, unless the move is leased.
void publish_queue_reason(Directory& directory, MoveId move, const std::string& reason);

}  // namespace pgreshard
