#pragma once

#include <string>
#include <vector>

#include "mover/move_creation.hpp"

// A rollback is a move in the other direction, which starts from the old copy.
namespace pgreshard {

// The moves to whose sources `tenants` return. For a tenant that is rolling back, or has done so,
// the result is the same, so repeating the command does not move it forward again. Throws
// PreconditionError for a tenant that is not in a hold.
std::vector<MoveSelection> find_moves_to_roll_back(Directory& directory, const Tenants& tenants);

// Stores a move that replicates `tenants` of `earlier_move` back to their old copies, so that a
// rollback takes one pause. The caller must run it.
MoveId start_reverse_replication(const Config& config, Directory& directory,
                                 const Move& earlier_move, const Tenants& tenants);

// Stops the reverse replication that no process is running: drops its slots, and seals its old
// copies.
void stop_unattended_reverse_replication(const Config& config, Directory& directory);

// Makes the old copies equal to the owner's rows as they are now, and seals them again.
void repair_old_copy(const Config& config, Directory& directory, const Move& earlier_move,
                     const Tenants& tenants);

struct Loss {
  MoveId move;
  Tenants tenants;
  std::string lost_shard;
  std::string new_owner;
  std::string lost_writes;
};

// For a destination that is permanently lost: what returning the tenants without it would lose.
std::vector<Loss> plan_losses(Directory& directory, const Tenants& tenants);
void accept_loss(const Config& config, Directory& directory, const Loss& loss);

}  // namespace pgreshard
