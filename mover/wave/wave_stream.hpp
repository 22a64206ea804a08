#pragma once

#include <string>

#include "mover/lease/leased_move.hpp"

// How a move stops using its wave's stream. Whichever move needs a part of it last drops that part.
namespace pgreshard {

// Gives the move a copy of the wave's slot, unless no other move reads that. Returns the name of
// the slot that is now the move's alone.
std::string take_own_slot(LeasedMove& leased_move);

// The move no longer needs the wave's slot or publications.
void leave_wave(LeasedMove& leased_move);

// Removes the stream that the move has prepared for its reverse replication, if any.
void drop_prepared_stream(LeasedMove& leased_move);
// Removes the move's slot and publications from the source. The stream stays recorded.
void drop_move_slot(LeasedMove& leased_move);
// Removes both, and the stream's stored state, if it may have a stream.
void drop_move_stream(LeasedMove& leased_move);
// The same, but only if none of its tenants is being copied.
void drop_unused_stream(LeasedMove& leased_move);

// This process has no more copying to do for the move, so the rest of its wave must not wait for
// it.
void detach_from_wave(LeasedMove& leased_move) noexcept;

}  // namespace pgreshard
