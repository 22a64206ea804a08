#include "cli/dashboard/page_json.hpp"

#include "cli/journal.hpp"

namespace pgreshard {

nlohmann::json serialize_freshness(const PolledView& view) {
  nlohmann::json json{
      {"error", view.error}, {"is_stale", !view.is_current()}, {"age_seconds", nullptr}};
  if (view.read_at) {
    json["age_seconds"] = std::chrono::duration<double>(Clock::now() - *view.read_at).count();
  }
  return json;
}

nlohmann::json serialize_move_card(const MoveReport& report, const Move& move,
                                   const DirectoryView& view) {
  std::map<std::string_view, int> tenant_counts;
  for (const TenantState& part : move.tenants) {
    ++tenant_counts[get_stage_name(part.stage)];
  }
  nlohmann::json card{
      {"id", move.id.value},
      {"from", move.source},
      {"to", move.destination},
      {"title", describe(move.select_tenants([](const TenantState&) { return true; }))},
      {"stage", get_stage_name(move.stage())},
      {"tenant_counts", tenant_counts},
      {"state", report.format_state(move)},
      {"is_waiting", !move.progress.waiting.empty()}};
  if (move.reverses) {
    card["reverses"] = move.reverses->value;
  }
  if (const std::optional<double> pause = get_max_pause_ms(move)) {
    card["pause_ms"] = *pause;
  }
  if (has_ended(move.stage())) {
    card["state"] = "";
    return card;
  }
  if (move.progress.fraction >= 0) {
    card["fraction"] = move.progress.fraction;
  }
  if (view.lags.contains(move.id)) {
    card["lags"] = view.lags.at(move.id);
  }
  return card;
}

nlohmann::json serialize_history_rows(const nlohmann::json& history) {
  nlohmann::json rows = nlohmann::json::array();
  for (auto entry = history.rbegin(); entry != history.rend(); ++entry) {
    rows.push_back({{"at", entry->at("at")},
                    {"who", entry->at("who")},
                    {"what", format_history_event(*entry)}});
  }
  return rows;
}

}  // namespace pgreshard
