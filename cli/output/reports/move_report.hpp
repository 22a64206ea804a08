#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "core/directory/moves/moves.hpp"

namespace pgreshard {

// The time since a tenant of `move` last entered a stage.
Duration get_time_since_stage_change(const Move& move);
// Returns the `moves` that have not ended, and the `ended_count` that ended last, by id.
std::vector<Move> select_current_moves(const std::vector<Move>& moves, std::size_t ended_count);
// Sorts running moves first, then waiting ones, then ended ones.
std::vector<Move> sort_by_activity(std::vector<Move> moves);

// Returns nullopt before the first cutover.
std::optional<double> get_max_pause_ms(const Move& move);

// The moves that operators requested, as `status` shows them. Reverse replication appears only as
// the kind of rollback that is available.
class MoveReport {
 public:
  // `live` must contain every live move; reverse replication is looked up there.
  MoveReport(const std::vector<Move>& shown, const std::vector<Move>& live);

  [[nodiscard]] const std::vector<Move>& moves() const { return moves_; }
  // What one of them is doing, or waiting for.
  [[nodiscard]] std::string format_state(const Move& move) const;

  [[nodiscard]] nlohmann::json json() const;
  [[nodiscard]] std::string table() const;
  // For each move, what has happened and what comes next.
  [[nodiscard]] std::string outcome() const;

 private:
  [[nodiscard]] std::string describe_available_rollback(const Move& move,
                                                        const TenantState& part) const;

  std::vector<Move> moves_;
  std::vector<Move> reverse_moves_;
};

}  // namespace pgreshard
