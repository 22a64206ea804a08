#include "cli/output/reports/move_report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <ranges>

#include "cli/output/output.hpp"
#include "cli/output/terminal.hpp"

namespace pgreshard {
namespace {

const TenantState& find_least_advanced_tenant(const Move& move) {
  return *move.find(move.get_tenants_in(move.stage()).front());
}

std::string pause_text(const Move& move, const Tenants& tenants) {
  double longest = -1;
  for (const TenantId& tenant : tenants) {
    longest = std::max(longest, move.find(tenant)->pause_ms.value_or(-1));
  }
  return longest < 0
             ? ""
             : fmt::format(", after a pause of {}{}", tenants.size() > 1 ? "at most " : "",
                           format_duration(std::chrono::duration<double, std::milli>(longest)));
}

std::string describe_stage_outcome(const Move& move, Stage stage, const Tenants& tenants) {
  const TenantState& first = *move.find(tenants.front());
  const std::string moved = fmt::format("moved from {} to {}{}", move.source, move.destination,
                                        pause_text(move, tenants));
  switch (stage) {
    case Stage::hold:
      return fmt::format("{}. The old copy is held until {}; then run `pgreshard cleanup`.", moved,
                         first.hold_until);
    case Stage::cleanup:
      return moved + ". The old copy is partly deleted; run `pgreshard cleanup`.";
    case Stage::done:
      return moved + ". The old copy is gone.";
    case Stage::aborted:
      return fmt::format("aborted; still on {}.", move.source);
    case Stage::rolled_back:
      return fmt::format("rolled back to {}.", move.source);
    default:
      return fmt::format(
          "{} {}; writes still go to {}. Go on with `pgreshard cutover`, or undo it with "
          "`pgreshard abort`.{}",
          get_stage_name(stage), first.complete ? "is complete" : "is under way", move.source,
          move.has_stream && move.holder.empty() ? " Until then its slot retains WAL." : "");
  }
}

}  // namespace

Duration get_time_since_stage_change(const Move& move) {
  return std::ranges::min(move.tenants, {}, &TenantState::in_stage).in_stage;
}

std::vector<Move> select_current_moves(const std::vector<Move>& moves, std::size_t ended_count) {
  std::vector<Move> current;
  std::multimap<Duration, const Move*> ended_by_age;
  for (const Move& move : moves) {
    if (!has_ended(move.stage())) {
      current.push_back(move);
    } else if (!std::ranges::all_of(move.tenants, &TenantState::is_reverse_replication)) {
      ended_by_age.emplace(get_time_since_stage_change(move), &move);
    }
  }
  for (const auto& [age, move] : ended_by_age | std::views::take(ended_count)) {
    current.push_back(*move);
  }
  std::ranges::sort(current, {}, &Move::id);
  return current;
}

std::vector<Move> sort_by_activity(std::vector<Move> moves) {
  std::stable_sort(moves.begin(), moves.end(), [](const Move& left, const Move& right) {
    return std::pair(left.holder.empty(), has_ended(left.stage())) <
           std::pair(right.holder.empty(), has_ended(right.stage()));
  });
  return moves;
}

std::optional<double> get_max_pause_ms(const Move& move) {
  std::optional<double> longest;
  for (const TenantState& part : move.tenants) {
    longest = std::max(longest, part.pause_ms);
  }
  return longest;
}

MoveReport::MoveReport(const std::vector<Move>& shown, const std::vector<Move>& live) {
  for (Move move : shown) {
    std::erase_if(move.tenants,
                  [](const TenantState& part) { return part.is_reverse_replication; });
    if (!move.tenants.empty()) {
      moves_.push_back(std::move(move));
    }
  }
  std::ranges::copy_if(live, std::back_inserter(reverse_moves_),
                       [](const Move& move) { return move.reverses && !move.holder.empty(); });
}

std::string MoveReport::describe_available_rollback(const Move& move,
                                                    const TenantState& part) const {
  if (part.stage != Stage::hold) {
    return "none";
  }
  const bool is_current = std::ranges::any_of(reverse_moves_, [&](const Move& reverse) {
    const TenantState* back = reverse.reverses == move.id ? reverse.find(part.tenant) : nullptr;
    return back != nullptr && is_copying(back->stage) && back->has_completed(Stage::verify);
  });
  return is_current ? "instant" : "repair";
}

nlohmann::json MoveReport::json() const {
  nlohmann::json list = nlohmann::json::array();
  for (const Move& move : moves_) {
    nlohmann::json entry{{"id", move.id.value},
                         {"from", move.source},
                         {"to", move.destination},
                         {"stage", get_stage_name(move.stage())},
                         {"running", !move.holder.empty()},
                         {"has_slot", move.has_stream}};
    if (!move.holder.empty()) {
      entry["holder"] = move.holder;
    }
    if (!move.holder.empty() || !move.progress.waiting.empty()) {
      entry["progress"] = move.progress;
    }
    if (move.reverses) {
      entry["reverses"] = move.reverses->value;
    }
    for (const TenantState& part : move.tenants) {
      const auto text_or_null = [](const std::string& text) {
        return text.empty() ? nlohmann::json() : nlohmann::json(text);
      };
      entry["tenants"].push_back(part.tenant.text);
      entry["tenant_stages"].push_back(
          {{"tenant", part.tenant.text},
           {"stage", get_stage_name(part.stage)},
           {"complete", part.complete},
           {"goal", get_stage_name(part.goal)},
           {"pause_ms", part.pause_ms ? nlohmann::json(*part.pause_ms) : nlohmann::json()},
           {"hold_until", text_or_null(part.hold_until)},
           {"rollback", describe_available_rollback(move, part)},
           {"alarm", text_or_null(part.alarm)}});
    }
    list.push_back(std::move(entry));
  }
  return list;
}

std::string MoveReport::format_state(const Move& move) const {
  const TenantState& last = find_least_advanced_tenant(move);
  if (move.progress.activity.empty() && !move.progress.waiting.empty()) {
    return "waiting: " + move.progress.waiting;
  }
  if (!move.holder.empty() && !move.progress.activity.empty()) {
    return format_progress(move.progress);
  }
  if (last.stage == Stage::hold) {
    return fmt::format(
        "{} {}; rollback {}", last.is_hold_expired ? "cleanup is due since" : "until",
        last.hold_until,
        describe_available_rollback(move, last) == "instant" ? "in one pause" : "by repair");
  }
  if (has_ended(last.stage) || !move.holder.empty()) {
    return "";
  }
  if (!last.has_completed(last.goal)) {
    return "stopped; `pgreshard resume` continues it";
  }
  return is_copying(last.stage) ? "stopped at its --until stage; `pgreshard cutover` continues it"
                                : "stopped; `pgreshard cleanup` continues it";
}

std::string MoveReport::table() const {
  std::vector<std::vector<std::string>> rows{{"MOVE", "TENANTS", "FROM", "TO", "STAGE", ""}};
  for (const Move& move : moves_) {
    const std::string who = describe(move.select_tenants([](const TenantState&) { return true; }));
    rows.push_back({std::to_string(move.id.value), who.substr(who.find(' ') + 1), move.source,
                    move.destination, std::string(get_stage_name(move.stage())),
                    format_state(move)});
  }
  return moves_.empty() ? "There are no moves.\n" : format_table(rows);
}

std::string MoveReport::outcome() const {
  std::string text;
  for (const Move& move : moves_) {
    std::map<Stage, Tenants> by_stage;
    for (const TenantState& part : move.tenants) {
      by_stage[part.stage].push_back(part.tenant);
    }
    for (const auto& [stage, tenants] : by_stage) {
      text += fmt::format("Move {}, {}: {}\n", move.id.value, describe(tenants),
                          describe_stage_outcome(move, stage, tenants));
    }
  }
  return text.empty() ? "There is nothing to do.\n" : text;
}

}  // namespace pgreshard
