#pragma once

#include "mover/replication/move_replicator.hpp"

// The actions that MoveController runs, each in the file of its stage; see also abort.hpp and
// cleanup.hpp. An action may be interrupted at any statement, and continues from what is stored
// when it is run again.
namespace pgreshard {

// Finishes or invalidates the cutover attempts of an earlier lease holder. It reads no schema and
// runs no check, because tenants may be unable to write until it is done.
void recover_cutovers(LeasedMove& move);
// Disarms `tenants` and routes their reads back to the source, likewise without any check.
void cancel_cutover(LeasedMove& move, const Tenants& tenants);

// Repairs the copy if it has missed changes, and copies the rows that it lacks. Acts on all tenants
// that are being copied, because they share the stream.
void run_backfill_stage(LeasedMove& move, MoveReplicator& replicator);

// Applies the changes up to a new sync point.
void run_replay_stage(LeasedMove& move, MoveReplicator& replicator, const Tenants& tenants);

// Runs `check` on `tenants`, and bisects them while it finds errors, unless the move is `together`.
// Returns the problems of the tenants that fail, with their ids as objects.
Problems find_failing_tenants(const LeasedMove& move, const Tenants& tenants,
                              const std::function<Problems(const Tenants&)>& check);

// Compares the copy with the source. Returns the problems of the tenants that differ, with their
// ids as objects; the others complete the stage.
Problems run_verify_stage(LeasedMove& move, MoveReplicator& replicator, const Tenants& tenants);

// Routes the reads of `tenants` to the destination, once the lag is below move.max_lag.
void run_flip_stage(LeasedMove& move, MoveReplicator& replicator, const Tenants& tenants);
// The tenants whose stored stage entitles them to read from the destination.
Tenants get_flipped_tenants(const LeasedMove& move);

// The cutover itself is in cutover.hpp. This stores that the destination owns `tenants`.
void record_hold(LeasedMove& move, const Tenants& tenants, const std::vector<double>& pauses_ms);
// Runs the hook `command` once for each of `tenants`.
void run_cutover_hook(LeasedMove& move, const CommandLine& command, const Tenants& tenants);

// Seals the old copies of the tenants that have been cut over, and runs the after_cutover hook.
// `replicator` is null unless this process did the cutover.
void run_seal_stage(LeasedMove& move, MoveReplicator* replicator);
// The same, but leaves the stream alone. `snapshot` is that of the latest sync point, if it is
// still exported; without it, a seal needs a comparison.
void seal_old_copies(LeasedMove& move, const std::string& snapshot = {});

}  // namespace pgreshard
