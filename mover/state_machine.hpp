#pragma once

#include <set>
#include <string>

#include "core/directory/moves/moves.hpp"

// What a move does next: pure functions, which MoveController calls in a loop.
//
// STORED STATE. pgreshard.move_tenants holds each tenant's stage, whether that stage's work is
// complete, and its goal. Commands set the goal. Only the holder of the move's lease sets the
// stage, and core/directory/moves/move_changes.cpp rejects what is_legal_transition() does not
// allow:
//
//   From                 To            Set by
//   planned              backfill      MoveReplicator::open(), once the slot exists
//   backfill, complete   replay        stages/replay
//   replay, complete     verify        stages/verify
//   verify, complete     flip          stages/flip, if reads soak or the goal is `flip`
//   verify, complete     cutover       stages/cutover, before it arms the guard
//   flip                 cutover       the same
//   cutover              hold          stages/cutover or stages/recovery, after the route's commit
//   hold, complete       cleanup       stages/cleanup; stages/seal completes `hold`
//   cleanup              done          stages/cleanup
//
//   replay to cutover    backfill      stages/backfill, if the copy needs repair
//   flip, cutover        verify        `flip --back`, a failed `verify`, or a refused cutover
//   planned to cutover   aborted       stages/abort, if the goal is `aborted`
//   hold                 rolled_back   the cutover of the move that returns the tenant
//   hold                 done          the cutover of a move from a third shard to the old copy
//   cutover, hold        rolled_back   `rollback --accept-loss`
//
// A stage may be entered again, which makes it incomplete.
//
// TRANSIENT STATE. RunPhase says what the present holder has established since it acquired the
// lease. It is not stored, so a process that resumes a move establishes all of it again.
//
// The stage does not decide who owns a tenant; the route does (commit_route()). For example:
//
//   process A: stores `cutover`, closes the source's guard, commits the route, is killed
//   process B: sees `cutover` in phase `acquired`: recover_cutover opens the destination and stores
//              `hold`; then seal, close_stream, none
//
// Had A been killed before the commit, B would reopen the source and leave the stage as it is; then
// backfill (nothing to copy), replay, cut_over.
namespace pgreshard {

// In order of precedence: of all its tenants' next actions, a move runs the first.
enum class MoveAction {
  recover_cutover,  // finish or void the attempt of an earlier holder
  abort,
  seal,
  backfill,  // open the stream, repair the copy, and copy what it lacks
  replay,
  verify,
  flip,
  cut_over,
  suspend_stream,  // close_stream for a worker's cleanup; the worker then runs the move again
  follow,          // apply one sync point, and ask again
  close_stream,
  clean_up,
  none,
};

enum class RunPhase {
  acquired,
  recovered,     // after recover_cutover
  synchronized,  // after backfill: the stream is open, and the copy has every row
  caught_up,     // after replay
  closed,        // after close_stream
};

// Which old copies to delete. Any value but `none` also resumes a cleanup that has begun.
enum class CleanupPolicy {
  none,
  if_requested,  // those whose hold has expired and whose goal is `done`
  all_due,       // those whose hold has expired
  all,
};

// Everything that the decision depends on, except the tenant's stored state.
struct ActionOptions {
  RunPhase phase = RunPhase::acquired;
  // The tenants to advance. Recovery, aborts and seals are done for all.
  std::set<TenantId> selected;
  bool copy = true;  // these four are as in RunOptions
  bool follow = false;
  bool skip_delays = false;
  CleanupPolicy clean_up = CleanupPolicy::if_requested;
  Duration read_soak{0};
  bool is_paused = false;
  bool is_window_open = true;
};

MoveAction get_next_action(const TenantState& tenant, const ActionOptions& options);

struct NextAction {
  MoveAction action = MoveAction::none;
  Tenants tenants;  // all whose next action it is
};
NextAction select_next_action(const std::vector<TenantState>& tenants,
                              const ActionOptions& options);

// Why the cutover that `tenant` is due for must wait. Empty if it need not, or none is due.
std::string get_cutover_delay(const TenantState& tenant, const ActionOptions& options);

}  // namespace pgreshard
