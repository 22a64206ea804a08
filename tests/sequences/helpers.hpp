#pragma once

#include <set>

#include "tests/support/harness.hpp"

namespace pgreshard::test {

inline const std::string tenant_section = "tenant: {column: tenant_id}\n";

inline std::int64_t get_step(const Database& shard, const std::string& sequence) {
  return shard.number(fmt::format(
      "SELECT seqincrement FROM pg_sequence WHERE seqrelid = {}::regclass", literal(sequence)));
}

/// The problems that `check` reports under `code`, by object.
inline std::map<std::string, nlohmann::json> find_problems(const Fleet& fleet,
                                                           const std::string& code) {
  std::map<std::string, nlohmann::json> found;
  const nlohmann::json report = fleet.run({"check", "--json"}).json();
  for (const auto& problem : report.at("problems")) {
    if (problem.value("code", "") == code) found[problem.at("object")] = problem;
  }
  return found;
}

/// The YAML line between the last pair of backticks in a problem's remedy.
inline std::string get_remedy_line(const nlohmann::json& problem) {
  const std::string remedy = problem.at("remedy");
  const std::size_t start = remedy.rfind("`sequences: ");
  REQUIRE(start != std::string::npos);
  return remedy.substr(start + 1, remedy.rfind('`') - start - 1) + "\n";
}

/// Remembers every value drawn from one sequence, on any shard.
class DrawLog {
 public:
  DrawLog(std::string sequence, std::int64_t block_size)
      : sequence_(std::move(sequence)), block_size_(block_size) {}

  /// Returns the first of `count` new values.
  std::int64_t draw(const Database& shard, int count = 20) {
    const auto values = shard.admin().column(
        fmt::format("SELECT nextval({}) FROM generate_series(1, {})", literal(sequence_), count));
    for (const std::string& value : values) values_.insert(std::stoll(value));
    return std::stoll(values.front());
  }

  /// Whether no two values are closer than a block.
  [[nodiscard]] bool has_disjoint_blocks() const {
    REQUIRE(values_.size() > 1);
    return std::ranges::adjacent_find(values_, [&](std::int64_t low, std::int64_t high) {
             return high - low < block_size_;
           }) == values_.end();
  }

  [[nodiscard]] std::int64_t get_maximum() const { return *values_.rbegin(); }

 private:
  std::string sequence_;
  std::int64_t block_size_;
  std::multiset<std::int64_t> values_;
};

}  // namespace pgreshard::test
