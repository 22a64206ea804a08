#pragma once

#include <set>
#include <string>
#include <vector>

#include "operations/query/parser/read_query.hpp"

namespace pgreshard {

// A SELECT block as a part that each shard runs, and a merge over all their rows that gives the
// block's result. The part filters and joins. It also groups where the aggregates can be combined,
// and otherwise keeps only its first rows where there is a limit.
class TwoSteps {
 public:
  TwoSteps(const Tree& select, const ReadQuery& query);

  // Its columns are c1, c2, ...
  [[nodiscard]] Tree part() const;
  // Whether the part groups or stops early.
  [[nodiscard]] bool shrinks() const;
  // `gathered` is the table with the parts' rows, and `bigint_columns` are those of that type.
  [[nodiscard]] Tree merge(const std::string& gathered,
                           const std::set<std::string>& bigint_columns);

 private:
  void choose_keys();
  void rewrite_expression(Tree& tree);
  std::string combined(Tree aggregate);
  std::string sent(const Tree& expression);
  [[nodiscard]] std::optional<std::int64_t> count_needed_rows() const;

  const Tree& select_;
  const ReadQuery& query_;
  bool groups_ = false;        // the part does
  bool keeps_rows_ = true;     // the block gives one row for each that it reads
  std::vector<Tree> columns_;  // of the part; if it groups, its keys come first
  std::size_t keys_ = 0;
  std::set<std::string> bigint_columns_;
};

}  // namespace pgreshard
