#pragma once

#include <optional>
#include <string_view>

namespace pgreshard {

// In the order in which a tenant passes through them; the last three are terminal.
// mover/state_machine.hpp describes the transitions.
enum class Stage {
  planned,
  backfill,
  replay,
  verify,
  flip,
  cutover,
  hold,
  cleanup,
  done,
  aborted,
  rolled_back,
};

std::string_view get_stage_name(Stage stage);
std::optional<Stage> parse_stage(std::string_view name);

// Whether a tenant in stage `from`, whose work `is_complete` or not, may enter stage `to`.
bool is_legal_transition(Stage from, bool is_complete, Stage to);

inline bool has_ended(Stage stage) {
  return stage >= Stage::done;
}
// Whether the destination's copy still has to follow the source.
inline bool is_copying(Stage stage) {
  return stage <= Stage::cutover;
}

}  // namespace pgreshard
