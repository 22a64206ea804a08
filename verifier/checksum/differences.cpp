#include "verifier/checksum/differences.hpp"

#include <fmt/format.h>

#include <utility>

#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

constexpr std::size_t kExamplesPerTable = 10;
constexpr std::size_t kExamplesInAll = 100;
constexpr std::size_t kShownCharacters = 200;

std::array<Rows, 2> query_row_on_both(CopyPair& pair, const ClassifiedTable& table, const Key& key,
                                      const std::vector<std::string>& expressions) {
  return pair.run_on_both([&](std::size_t) {
    return fmt::format("SELECT {} FROM {} t WHERE {} AND {}", join_with_commas(expressions),
                       table.relation(), build_identity_condition(table, {key}, "t"),
                       pair.scope().holds(table, "t"));
  });
}

std::vector<ColumnDifference> find_differing_columns(CopyPair& pair, const ClassifiedTable& table,
                                                     const Key& key) {
  std::vector<std::string> hashes;
  for (const Column& column : table.columns) {
    hashes.push_back(
        column.is_virtual ? "0" : build_value_hash(column, "t", "1::bigint", pair.text_form()));
  }
  const auto rows = query_row_on_both(pair, table, key, hashes);
  const Key original = rows[kOriginal].front().values();
  const Key copy = rows[kCopy].front().values();
  std::vector<ColumnDifference> columns;
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    if (original.at(i) != copy.at(i)) {
      columns.push_back({table.columns[i].name, {}, {}});
    }
  }
  return columns;
}

void read_values(CopyPair& pair, const ClassifiedTable& table, NamedDifference& row) {
  std::vector<std::string> beginnings;
  for (const ColumnDifference& column : row.columns) {
    beginnings.push_back(
        fmt::format("CASE WHEN {0} IS DISTINCT FROM NULL THEN left(concat({0}), {1}) END",
                    format_column_list({column.name}, "t"), kShownCharacters));
  }
  const auto rows = query_row_on_both(pair, table, row.key, beginnings);
  for (std::size_t i = 0; i < row.columns.size(); ++i) {
    row.columns[i].original = rows[kOriginal].front().optional(static_cast<int>(i));
    row.columns[i].copy = rows[kCopy].front().optional(static_cast<int>(i));
  }
}

NamedDifference describe_difference(CopyPair& pair, const ClassifiedTable& table,
                                    const RowDifference& row, bool show_values) {
  NamedDifference named{row.kind, row.key, {}};
  if (row.kind == RowDifference::Kind::changed) {
    named.columns = find_differing_columns(pair, table, row.key);
    if (show_values) {
      read_values(pair, table, named);
    }
  }
  if (table.key.empty() && !show_values) {
    named.key.clear();
  }
  for (auto& value : named.key) {
    if (value && value->size() > kShownCharacters) {
      value = value->substr(0, kShownCharacters) + "...";
    }
  }
  return named;
}

std::string describe_example(const TableDifferences& table, const NamedDifference& row,
                             bool show_values) {
  const auto shown = [](const std::optional<std::string>& value) {
    return value ? quote_literal(*value) : "NULL";
  };
  std::vector<std::string> columns;
  for (const ColumnDifference& column : row.columns) {
    columns.push_back(show_values
                          ? fmt::format("{} ({}, should be {})", format_display_name(column.name),
                                        shown(column.copy), shown(column.original))
                          : format_display_name(column.name));
  }
  return fmt::format("{} {}{}{}", describe(table.key_columns, row.key), get_kind_name(row.kind),
                     columns.empty() ? "" : " in ", join_with_commas(columns));
}

}  // namespace

std::string_view get_kind_name(RowDifference::Kind kind) {
  constexpr std::array<std::string_view, 3> kNames{"missing", "extra", "changed"};
  return kNames.at(std::to_underlying(kind));
}

void DifferenceReport::add(CopyPair& pair, const ClassifiedTable& table,
                           const RowDifferences& rows) {
  TableDifferences& found = tables_[table.name.display()];
  rows_ += static_cast<std::int64_t>(rows.size());
  found.key_columns = get_identity_columns(table);
  for (const RowDifference& row : rows) {
    found.missing += row.kind == RowDifference::Kind::missing ? 1 : 0;
    found.extra += row.kind == RowDifference::Kind::extra ? 1 : 0;
    found.changed += row.kind == RowDifference::Kind::changed ? 1 : 0;
    if (found.examples.size() < kExamplesPerTable && examples_ < kExamplesInAll) {
      found.examples.push_back(describe_difference(pair, table, row, show_values_));
      ++examples_;
    }
  }
}

Problems DifferenceReport::problems(const std::string& copy, const std::string& remedy) const {
  Problems problems;
  for (const auto& [name, table] : tables_) {
    std::string cause = fmt::format("differs on {}: {} rows missing, {} extra, {} changed", copy,
                                    table.missing, table.extra, table.changed);
    for (const NamedDifference& row : table.examples) {
      if (!row.key.empty()) {
        cause += "; " + describe_example(table, row, show_values_);
      }
    }
    problems.push_back({"difference", name, cause, remedy});
  }
  return problems;
}

}  // namespace pgreshard
