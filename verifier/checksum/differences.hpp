#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/util/errors.hpp"
#include "verifier/checksum/narrowing.hpp"

namespace pgreshard {

struct ColumnDifference {
  std::string name;
  // The beginning of each value, and only if values were asked for.
  std::optional<std::string> original;
  std::optional<std::string> copy;
};

struct NamedDifference {
  RowDifference::Kind kind = RowDifference::Kind::changed;
  Key key;  // empty if the table has no key and values were not asked for
  std::vector<ColumnDifference> columns;
};

struct TableDifferences {
  std::vector<std::string> key_columns;
  std::int64_t missing = 0;
  std::int64_t extra = 0;
  std::int64_t changed = 0;
  std::vector<NamedDifference> examples;
};

// Counts every difference, and names the first few.
class DifferenceReport {
 public:
  explicit DifferenceReport(bool show_values = false) : show_values_(show_values) {}

  // Asks the pair which columns differ in the rows that it names.
  void add(CopyPair& pair, const ClassifiedTable& table, const RowDifferences& rows);

  [[nodiscard]] std::int64_t rows() const { return rows_; }
  // By the table's name for display.
  [[nodiscard]] const std::map<std::string, TableDifferences>& tables() const { return tables_; }
  // One for each table. `copy` is the shard whose rows are judged.
  [[nodiscard]] Problems problems(const std::string& copy, const std::string& remedy) const;

 private:
  bool show_values_;
  std::int64_t rows_ = 0;
  std::size_t examples_ = 0;
  std::map<std::string, TableDifferences> tables_;
};

std::string_view get_kind_name(RowDifference::Kind kind);

}  // namespace pgreshard
