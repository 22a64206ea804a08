#include "cli/output/steps_output.hpp"

#include <nlohmann/json.hpp>

#include "cli/output/output.hpp"

namespace pgreshard {

void print_steps(const Invocation& invocation, const Actions& actions, bool dry_run,
                 const std::string& verdict) {
  if (dry_run) {
    print_dry_run(invocation, actions);
    return;
  }
  nlohmann::json list = nlohmann::json::array();
  std::vector<std::vector<std::string>> rows;
  for (const Action& action : actions) {
    list.push_back({{"shard", action.shard}, {"action", action.what}});
    rows.push_back({action.shard, action.what});
  }
  invocation.print({{"dry_run", false}, {"actions", list}}, format_table(rows) + verdict);
}

}  // namespace pgreshard
