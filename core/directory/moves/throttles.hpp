#pragma once

#include <optional>

#include "core/directory/directory.hpp"

namespace pgreshard {

// What the `throttle` command has set, for the fleet or for one move.
struct ThrottleOverrides {
  std::optional<bool> paused;
  std::optional<std::int64_t> max_rate;  // 0 for no limit
  std::optional<Duration> max_replica_lag;
  std::optional<int> max_waiting;

  bool operator==(const ThrottleOverrides&) const = default;
};

inline constexpr MoveId kWholeFleet{0};

// The overrides of `move`, or else the fleet's. The fleet's pause never applies to a rollback.
ThrottleOverrides load_throttle_overrides(Directory& directory, MoveId move);

// Changes only the settings that `overrides` has. For kWholeFleet, also replaces those of single
// moves.
void store_throttle_overrides(Directory& directory, MoveId move,
                              const ThrottleOverrides& overrides);

// For kWholeFleet, also clears those of single moves.
void clear_throttle_overrides(Directory& directory, MoveId move);

}  // namespace pgreshard
