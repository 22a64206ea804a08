#include "core/directory/moves/throttles.hpp"

#include <fmt/format.h>

#include "core/directory/sql/select_throttle.hpp"
#include "core/directory/sql/set_throttle.hpp"
#include "core/directory/store.hpp"

namespace pgreshard {
namespace {

template <typename Value>
std::optional<Value> get_override(const auto& field) {
  return field.is_null() ? std::nullopt : std::optional(field.template as<Value>());
}

template <typename Value>
std::string format_override(const std::optional<Value>& value) {
  return value ? fmt::to_string(*value) : "";
}

}  // namespace

ThrottleOverrides load_throttle_overrides(Directory& directory, MoveId move) {
  const pqxx::result found = directory.store().query(sql::select_throttle, move.value);
  return {get_override<bool>(found[0][0]), get_override<std::int64_t>(found[0][1]),
          std::optional<Duration>(get_override<std::int64_t>(found[0][2])),
          get_override<int>(found[0][3])};
}

void store_throttle_overrides(Directory& directory, MoveId move,
                              const ThrottleOverrides& overrides) {
  directory.store().query(
      sql::set_throttle, move.value, format_override(overrides.paused),
      format_override(overrides.max_rate),
      overrides.max_replica_lag ? std::to_string(overrides.max_replica_lag->count()) : "",
      format_override(overrides.max_waiting));
}

void clear_throttle_overrides(Directory& directory, MoveId move) {
  directory.store().query("DELETE FROM pgreshard.throttles WHERE $1::bigint IN (0, move)",
                          move.value);
}

}  // namespace pgreshard
