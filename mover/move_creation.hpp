#pragma once

#include <vector>

#include "core/directory/moves/moves.hpp"
#include "mover/replication/passed_preflight.hpp"

// Turns a request to move tenants to a shard into stored moves.
namespace pgreshard {

// One move, and those of its tenants that a command acts on.
struct MoveSelection {
  Move move;  // its id is 0 until it is stored
  Tenants tenants;
  std::vector<Route> planned_routes;  // their routes, which must still hold when the move is stored
  PassedPreflight preflight;          // of a new move

  [[nodiscard]] bool is_new() const { return move.id == MoveId{}; }
};

// Writes nothing. A tenant that is already moving to `destination` keeps its move; one that is
// there is omitted unless its move is unfinished. Throws PreconditionError if a new move fails its
// preflight checks.
std::vector<MoveSelection> plan_moves_to_shard(const Config& config, Directory& directory,
                                               const Tenants& tenants,
                                               const std::string& destination);

// Finishes the aborts and cleanups that obstruct `tenants`, plans, and stores the new moves with
// `goal`.
std::vector<MoveSelection> create_moves_to_shard(const Config& config, Directory& directory,
                                                 const Tenants& tenants,
                                                 const std::string& destination, Stage goal);

// Stores a move. If it starts from an old copy, that copy must pass its checks first.
MoveId store_move(const Config& config, Directory& directory, const MoveSelection& selection,
                  Stage goal, bool is_reverse_replication);

}  // namespace pgreshard
