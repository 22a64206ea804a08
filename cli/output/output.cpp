#include "cli/output/output.hpp"

#include <fmt/format.h>

#include <cstdio>
#include <nlohmann/json.hpp>

#include "cli/output/screen.hpp"
#include "cli/output/terminal.hpp"

namespace pgreshard {
namespace {

std::string_view get_severity_name(Problem::Severity severity) {
  switch (severity) {
    case Problem::Severity::warning:
      return "warning";
    case Problem::Severity::note:
      return "note";
    default:
      return "error";
  }
}

}  // namespace

void print_result(const std::string& text) {
  clear_progress();
  fmt::print("{}", style_for_stream(stdout, text.ends_with('\n') ? text : text + '\n'));
  std::fflush(stdout);
}

std::string format_json(const nlohmann::json& data) {
  return data.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

Tenants parse_tenants_json(const nlohmann::json& names) {
  Tenants tenants;
  for (const nlohmann::json& name : names) {
    tenants.push_back({name.get<std::string>()});
  }
  return tenants;
}

std::string format_table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], escape_control_characters(row[i]).size());
    }
  }
  std::string table;
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      line += fmt::format("{:<{}}", escape_control_characters(row[i]), widths[i] + 2);
    }
    table += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return table;
}

nlohmann::json serialize_problems(const Problems& problems) {
  nlohmann::json list = nlohmann::json::array();
  for (const Problem& problem : problems) {
    list.push_back({{"code", problem.code},
                    {"check", problem.get_check()},
                    {"severity", get_severity_name(problem.severity)},
                    {"object", problem.object},
                    {"cause", problem.cause},
                    {"remedy", problem.remedy}});
  }
  return list;
}

std::string format_problems(const Problems& problems) {
  std::string text;
  for (const Problem& problem : problems) {
    text += fmt::format("{}: {}\n", get_severity_name(problem.severity), describe(problem));
  }
  return text;
}

void print_dry_run(const Invocation& invocation, const Actions& actions, nlohmann::json facts,
                   const std::string& preface) {
  nlohmann::json list = nlohmann::json::array();
  std::string text = actions.empty() ? "There is nothing to do.\n" : "This would:\n";
  for (const Action& action : actions) {
    list.push_back({{"shard", action.shard}, {"action", action.what}, {"locks", action.locks}});
    text += fmt::format("- on {}: {}\n", action.shard, action.what);
    if (!action.locks.empty()) {
      text += fmt::format("    locks: {}\n", action.locks);
    }
  }
  facts.update({{"dry_run", true}, {"actions", list}});
  invocation.print(facts, preface + text + "Nothing was changed.");
}

}  // namespace pgreshard
