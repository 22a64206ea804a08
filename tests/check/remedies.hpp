#pragma once

#include <regex>
#include <set>

#include "tests/support/harness.hpp"

namespace pgreshard::test {

/// Runs as printed, as the tables' owner, each "On SHARD, SHARD: SQL" in the remedies of `outcome`.
inline void apply_printed_remedies(const Fleet& fleet, const Outcome& outcome) {
  static const std::regex clause(R"( On ([\w, ]+): (ALTER .*?;)(?= On |$))");
  static const std::regex shard_name(R"(\w+)");
  std::set<std::pair<std::string, std::string>> statements;
  const nlohmann::json problems = outcome.json().at("problems");
  for (const auto& problem : problems) {
    const std::string remedy = problem.at("remedy");
    for (std::sregex_iterator match(remedy.begin(), remedy.end(), clause), end; match != end;
         ++match) {
      const std::string shards = match->str(1);
      for (std::sregex_iterator name(shards.begin(), shards.end(), shard_name); name != end;
           ++name) {
        statements.emplace(name->str(), match->str(2));
      }
    }
  }
  REQUIRE_FALSE(statements.empty());
  for (const auto& [shard, sql] : statements) {
    fleet[shard].run(sql);
  }
}

}  // namespace pgreshard::test
