#include "cli/output/reports/shared_row_report.hpp"

#include <nlohmann/json.hpp>

#include "cli/output/output.hpp"
#include "cli/output/terminal.hpp"

namespace pgreshard {

nlohmann::json serialize_shared_copies(const SharedRowStatus& status) {
  nlohmann::json copies = nlohmann::json::array();
  for (const auto& [shard, set_name, state] : status.copies) {
    nlohmann::json entry{{"rows", set_name},
                         {"shard", shard},
                         {"streaming", state && state->is_streaming},
                         {"lag_seconds", nullptr}};
    if (state) {
      entry["lag_seconds"] = std::chrono::duration<double>(state->lag).count();
    }
    copies.push_back(std::move(entry));
  }
  return copies;
}

std::string format_shared_copies_table(const SharedRowStatus& status) {
  std::vector<std::vector<std::string>> rows{{"SHARED ROWS", "SHARD", "LAG", ""}};
  for (const auto& [shard, set_name, state] : status.copies) {
    rows.push_back({set_name, shard, state ? format_duration(state->lag) : "-",
                    state && state->is_streaming ? "streaming" : "not streaming"});
  }
  return status.copies.empty() ? "" : '\n' + format_table(rows);
}

}  // namespace pgreshard
