#pragma once

#include <functional>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "core/directory/directory.hpp"
#include "core/directory/moves/streams.hpp"
#include "core/directory/routes/routes.hpp"
#include "core/model/stage.hpp"
#include "core/util/errors.hpp"

namespace pgreshard {

// The stored state of one tenant in one move.
struct TenantState {
  TenantId tenant;
  Stage stage = Stage::planned;
  bool complete = false;     // the stage's work is done; the next one has not been entered
  Stage goal = Stage::hold;  // the last stage to complete; `aborted` requests an abort
  bool is_reverse_replication = false;  // only keeps an old copy current, for a rollback
  Duration in_stage{0};
  std::string hold_until;  // ISO 8601; empty before the hold
  bool is_hold_expired = false;
  std::optional<double> pause_ms;
  std::string alarm;                   // why it needs the operator; empty if it does not
  bool is_rollback_requested = false;  // so a move that reverses this one is its rollback

  [[nodiscard]] bool has_completed(Stage expected) const {
    return stage > expected || (stage == expected && complete);
  }
  // Whether the goal requires `required`, and it has not been completed.
  [[nodiscard]] bool needs_stage(Stage required) const {
    return goal >= required && goal != Stage::aborted && !has_completed(required);
  }
  // An abort was requested, and has not finished.
  [[nodiscard]] bool is_aborting() const { return is_copying(stage) && goal == Stage::aborted; }
  // Cut over, but the old copy's seal or the after_cutover hook is outstanding.
  [[nodiscard]] bool needs_seal() const { return stage == Stage::hold && !complete; }
};

// What a running move last reported.
struct MoveProgress {
  std::string activity;  // "copying orders"
  std::string waiting;   // why it makes no progress; empty if it does
  double fraction = -1;  // of the activity; negative if unknown
  double bytes_per_second = 0;
  double seconds_left = -1;
  double lag_seconds = -1;  // the age of the destination's last sync point
  std::int64_t retained_wal = 0;
};
void to_json(nlohmann::json& json, const MoveProgress& progress);
MoveProgress read_progress(const nlohmann::json& json);

struct Move {
  MoveId id;
  std::string source;
  std::string destination;
  std::optional<MoveId> reverses;  // starts from the old copy that this earlier move left
  bool together = false;           // its tenants share one cutover
  bool has_stream = false;         // its slot and publication may exist
  std::string holder;              // the process that is running it; empty if none is
  MoveProgress progress;
  std::vector<TenantState> tenants;  // sorted
  std::optional<MoveId> wave;        // of the moves to other destinations that it began with
  Share share = Share::nothing;
  std::optional<MoveId> prepared_reverse;  // its stream may exist on the destination

  [[nodiscard]] const TenantState* find(const TenantId& tenant) const;
  [[nodiscard]] Tenants select_tenants(
      const std::function<bool(const TenantState&)>& predicate) const;
  [[nodiscard]] Tenants get_tenants_in(Stage stage) const;
  [[nodiscard]] Tenants get_copying_tenants() const;
  [[nodiscard]] Tenants get_reverse_replicated_tenants() const;
  // That of its least advanced tenant.
  [[nodiscard]] Stage stage() const;
};

// Another process has begun or made a move of a tenant since this one was planned.
class ConcurrentMoveError : public RetryableError {
 public:
  explicit ConcurrentMoveError(std::string message)
      : RetryableError("move.concurrent", std::move(message)) {}
};

// `planned_routes` has the tenants' routes as the caller saw them.
void require_routes_unchanged(Directory& directory, const std::vector<Route>& planned_routes);

// Takes source, destination, reverses, together, and each tenant's name, goal, standby and alarm
// from `move`. Throws ConcurrentMoveError.
MoveId create_move(Directory& directory, const Move& move,
                   const std::vector<Route>& planned_routes);

Move load_move(Directory& directory, MoveId id);
// Oldest first. A move is live while a tenant has not ended or its stream may exist.
std::vector<Move> load_live_moves(Directory& directory);
std::vector<Move> load_all_moves(Directory& directory);
// Oldest first, with all their tenants.
std::vector<Move> load_moves_of_tenants(Directory& directory, const Tenants& tenants);

// These five throw RetryableError unless `token` still holds the move's lease. Those that enter a
// stage throw PermanentError unless is_legal_transition() allows it for every tenant.
void enter_stage(Directory& directory, FencingToken token, const Tenants& tenants, Stage stage);
void complete_stage(Directory& directory, FencingToken token, const Tenants& tenants);
// Also ends the tenants' part in the move that this one reverses. `pauses_ms` may be empty.
void enter_hold(Directory& directory, FencingToken token, const Tenants& tenants, Duration hold,
                const std::vector<double>& pauses_ms);
// Requests the abort of the tenants' reverse replication in the same transaction. A tenant whose
// rollback has begun stays as it is.
void enter_cleanup(Directory& directory, FencingToken token, const Tenants& tenants);
// Requests an abort of the tenants in `alarms`, and raises those alarms. When they enter `aborted`,
// the same transaction stores a new move for them with their former goals and their alarms. No
// worker starts that move.
void request_quarantine(Directory& directory, FencingToken token,
                        const std::map<TenantId, std::string>& alarms);

// The tenants lose their alarm. A goal beyond `verify` turns reverse replication into an ordinary
// move. An abort cannot be revoked, since it may have deleted rows already.
void set_goal(Directory& directory, MoveId move, const Tenants& tenants, Stage goal);
// Needs no lease. Stops the holder's token and requests the lease for the caller. Has no effect on
// tenants that are past their cutover.
void request_abort(Directory& directory, MoveId move, const Tenants& tenants);
// Before the move back is made, so that a rollback which is run again finds it.
void request_rollback(Directory& directory, MoveId move, const Tenants& tenants);
// The copy was found to differ: it must be verified again before any cutover.
void invalidate_verification(Directory& directory, MoveId move, const Tenants& tenants);
// Empty text clears it.
void set_alarm(Directory& directory, MoveId move, const Tenants& tenants, const std::string& alarm);

}  // namespace pgreshard
