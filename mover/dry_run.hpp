#pragma once

#include "core/model/action.hpp"
#include "mover/move_creation.hpp"

// What running a move would do, with its locks. Reads, and writes nothing.
namespace pgreshard {

// The stages after `reached`, up to `goal`.
Actions describe_stages(const Config& config, const MoveSelection& selection, Stage reached,
                        Stage goal);

// The same, from the stage of the least advanced tenant of `selection`.
Actions describe_run(const Config& config, Directory& directory, const MoveSelection& selection,
                     Stage goal);

Actions describe_abort(const MoveSelection& selection);

}  // namespace pgreshard
