#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "core/util/spelling.hpp"
#include "planner/differences/differences.hpp"

namespace pgreshard {
namespace {

constexpr std::size_t kMaxDescriptions = 3;

using DifferenceGroup = std::vector<const Difference*>;

// What the operator must know before running the statements.
std::string_view get_remedy_preface(const Difference& difference) {
  if (difference.kind == "locale") {
    return "since a database keeps its locale, replace the shard by a new database; for that, ";
  }
  if (difference.kind == "ledger") {
    return "apply the migrations with `pgreshard migrate`; if only their record is wrong, ";
  }
  if (difference.kind == "role" && difference.statement.contains(" LOGIN")) {
    return "give the role its password afterwards, and ";
  }
  if (difference.is_server_wide) {
    return "if no other database on that server relies on the setting, ";
  }
  if (difference.kind == "extension-data") {
    return "let `pgreshard install` copy home's rows; before that, ";
  }
  if (!difference.printed_statement.empty()) {
    return "set the psql variable `secret` to the quoted value, and ";
  }
  return "";
}

const std::string& get_printable_statement(const Difference* difference) {
  return difference->printed_statement.empty() ? difference->statement
                                               : difference->printed_statement;
}

Problem describe_difference_group(const DifferenceGroup& group) {
  const Difference& first = *group.front();
  std::string cause = fmt::to_string(fmt::join(
      group | std::views::take(kMaxDescriptions) | std::views::transform(&Difference::description),
      "; "));
  if (group.size() > kMaxDescriptions) {
    cause += fmt::format("; and {} more", group.size() - kMaxDescriptions);
  }
  std::vector<std::string> statements{std::from_range,
                                      group | std::views::transform(get_printable_statement)};
  statements.erase(std::ranges::unique(statements).begin(), statements.end());
  return {"differences." + first.kind, fmt::format("{} on {}", first.name, first.shard), cause,
          fmt::format("list {} under accept.differences, or {}as an administrator run on {}: {}",
                      format_yaml_scalar(first.name), get_remedy_preface(first), first.shard,
                      fmt::join(statements, " "))};
}

}  // namespace

Problems describe_differences(const std::vector<Difference>& differences) {
  std::vector<DifferenceGroup> groups;
  std::map<std::pair<std::string, std::string>, std::size_t> group_indexes;
  for (const Difference& difference : differences) {
    const auto [entry, is_new] =
        group_indexes.try_emplace({difference.name, difference.shard}, groups.size());
    if (is_new) {
      groups.emplace_back();
    }
    groups[entry->second].push_back(&difference);
  }
  return {std::from_range, groups | std::views::transform(describe_difference_group)};
}

}  // namespace pgreshard
