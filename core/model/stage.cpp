#include "core/model/stage.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace pgreshard {
namespace {

constexpr std::array<std::string_view, 11> kStageNames{
    "planned", "backfill", "replay", "verify",  "flip",       "cutover",
    "hold",    "cleanup",  "done",   "aborted", "rolled_back"};

}  // namespace

std::string_view get_stage_name(Stage stage) {
  return kStageNames.at(std::to_underlying(stage));
}

std::optional<Stage> parse_stage(std::string_view name) {
  const auto* const found = std::ranges::find(kStageNames, name);
  if (found == kStageNames.end()) {
    return std::nullopt;
  }
  return static_cast<Stage>(found - kStageNames.begin());
}

bool is_legal_transition(Stage from, bool is_complete, Stage to) {
  using enum Stage;
  if (from == to) {
    return true;
  }
  const bool is_next = is_complete && std::to_underlying(from) + 1 == std::to_underlying(to);
  switch (to) {
    case planned:
      return false;
    case backfill:
    case aborted:
      return is_copying(from);
    case replay:
    case flip:
    case cleanup:
      return is_next;
    case verify:
      return is_next || from == flip || from == cutover;
    case cutover:
      return (from == verify && is_complete) || from == flip;
    case hold:
      return from == cutover;
    case done:
      return from == hold || from == cleanup;
    case rolled_back:
      return from == cutover || from == hold;
  }
  std::unreachable();
}

}  // namespace pgreshard
