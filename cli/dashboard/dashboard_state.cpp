#include "cli/dashboard/dashboard_state.hpp"

#include <algorithm>

#include "cli/dashboard/page_json.hpp"
#include "cli/output/output.hpp"
#include "cli/output/reports/shared_row_report.hpp"

namespace pgreshard {
namespace {

constexpr std::size_t kEndedMovesOnPage = 10;
constexpr std::size_t kMaxCardsOnPage = 100;
constexpr std::size_t kMaxFindingsOnPage = 5;

// Running moves by id, so that their cards stay in position; then the last to change stage.
std::vector<Move> sort_for_page(std::vector<Move> moves) {
  std::ranges::stable_sort(moves, {}, [](const Move& move) {
    return move.holder.empty() ? get_time_since_stage_change(move) : Duration::min();
  });
  return moves;
}

nlohmann::json serialize_move_lists(const DirectoryView& view) {
  const MoveReport report(sort_for_page(select_current_moves(view.moves, kEndedMovesOnPage)),
                          view.moves);
  nlohmann::json unfinished = nlohmann::json::array();
  nlohmann::json ended = nlohmann::json::array();
  std::map<std::string_view, int> move_counts;
  for (const Move& move : report.moves()) {
    const Stage stage = move.stage();
    if (!has_ended(stage)) {
      ++move_counts[get_stage_name(stage)];
    }
    if (nlohmann::json& cards = has_ended(stage) ? ended : unfinished;
        cards.size() < kMaxCardsOnPage) {
      cards.push_back(serialize_move_card(report, move, view));
    }
  }
  return {{"unfinished", unfinished}, {"ended", ended}, {"move_counts", move_counts}};
}

// The errors that the last failed verification of the fleet found, if `runs` still has it.
nlohmann::json find_verification_errors(const nlohmann::json& runs) {
  nlohmann::json errors = nlohmann::json::array();
  const auto run = std::ranges::find_if(runs, [](const nlohmann::json& each) {
    return each.at("tenants").empty() && each.at("result") == "problems";
  });
  if (run != runs.end()) {
    for (const nlohmann::json& problem : run->at("report").at("problems")) {
      if (problem.value("severity", "error") == "error") {
        errors.push_back(problem);
      }
    }
  }
  return errors;
}

// Unreachable shards come first, since they cause many of the other problems.
nlohmann::json serialize_problem_cards(const DirectoryView& view) {
  Problems problems = view.problems;
  std::ranges::stable_partition(
      problems, [](const Problem& problem) { return problem.get_check() == "shard"; });
  problems.resize(std::min(problems.size(), kMaxCardsOnPage));
  nlohmann::json cards = serialize_problems(problems);
  for (nlohmann::json& card : cards) {
    if (card.at("code") == "verify.failed") {
      nlohmann::json::array_t findings = find_verification_errors(view.verifications);
      card["finding_count"] = findings.size();
      findings.resize(std::min(findings.size(), kMaxFindingsOnPage));
      card["findings"] = findings;
    }
  }
  return cards;
}

nlohmann::json serialize_verification_rows(const nlohmann::json& runs) {
  nlohmann::json rows = nlohmann::json::array();
  for (const nlohmann::json& run : runs) {
    const Tenants tenants = parse_tenants_json(run.at("tenants"));
    rows.push_back({{"at", run.at("finished_at")},
                    {"scope", tenants.empty() ? "the fleet" : describe(tenants)},
                    {"seconds", run.at("seconds")},
                    {"result", run.at("result")}});
  }
  return rows;
}

}  // namespace

nlohmann::json build_dashboard_state(const FleetWatch& watch) {
  const auto directory = watch.directory();
  const auto shards = watch.shards();
  const auto probe = watch.probe();
  return {{"directory", serialize_freshness(*directory)},
          {"measurement", serialize_freshness(*shards)},
          {"shard_names", probe->shard_names},
          {"shard_errors", probe->probe.shard_errors},
          {"problems", serialize_problem_cards(*directory)},
          {"problem_count", directory->problems.size()},
          {"is_check_complete", directory->is_check_complete},
          {"shared_rows", serialize_shared_copies(directory->shared_rows)},
          {"load", shards->summary},
          {"moves", serialize_move_lists(*directory)},
          {"verifications", serialize_verification_rows(directory->verifications)},
          {"history", serialize_history_rows(directory->history)}};
}

}  // namespace pgreshard
