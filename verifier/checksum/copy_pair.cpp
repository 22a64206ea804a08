#include "verifier/checksum/copy_pair.hpp"

#include <fmt/format.h>

#include "core/model/key_set.hpp"
#include "core/postgres/replication/snapshot.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {

std::uint64_t parse_sum_modulo_2_64(std::string_view decimal) {
  const bool negative = decimal.starts_with('-');
  std::uint64_t sum = 0;
  for (const char digit : decimal.substr(negative ? 1 : 0)) {
    sum = sum * 10 + static_cast<std::uint64_t>(digit - '0');
  }
  return negative ? 0 - sum : sum;
}

CopyPair::CopyPair(const Scope& scope, Session& original, Session& copy,
                   const std::string& snapshot, RowFilter original_rows)
    : scope_(scope),
      sessions_{&original, &copy},
      original_transaction_(original, build_begin_snapshot_sql(snapshot)),
      copy_transaction_(copy, build_begin_snapshot_sql("")),
      original_rows_(std::move(original_rows)) {
  if (original.get_server_encoding() != copy.get_server_encoding()) {
    text_form_ = TextForm::utf8;
  }
}

std::array<Rows, 2> CopyPair::run_on_both(
    const std::function<std::string(std::size_t)>& statement) {
  session(kOriginal).send(statement(kOriginal));
  session(kCopy).send(statement(kCopy));
  return {session(kOriginal).receive(), session(kCopy).receive()};
}

std::vector<ChecksumPair> CopyPair::checksums(const ChunkBatch& batch) {
  const auto answers = run_on_both([&](std::size_t side) {
    std::vector<std::string> parts;
    for (const ChecksumChunk& chunk : batch) {
      parts.push_back(fmt::format("SELECT {}, count(*), sum({}) {}", parts.size(),
                                  build_whole_row_hash(*chunk.table), from(chunk, side)));
    }
    return fmt::to_string(fmt::join(parts, " UNION ALL "));
  });
  std::vector<ChecksumPair> sums(batch.size());
  for (const std::size_t side : {kOriginal, kCopy}) {
    for (const Row& row : answers.at(side)) {
      sums.at(static_cast<std::size_t>(row.integer(0))).at(side) = {
          row.integer(1), parse_sum_modulo_2_64(row.view(2))};
    }
  }
  return sums;
}

std::string CopyPair::from(const ChecksumChunk& chunk, std::size_t side) const {
  const ClassifiedTable& table = *chunk.table;
  std::vector<std::string> conditions{scope_.selects(table, "t"),
                                      chunk.range.condition(table, "t")};
  if (side == kOriginal && original_rows_) {
    conditions.push_back(original_rows_(table));
  }
  return fmt::format("FROM {} t WHERE {}", table.relation(), all_of(conditions));
}

std::string CopyPair::build_whole_row_hash(const Table& table) const {
  std::vector<std::string> columns;
  columns.reserve(table.columns.size());
  for (const Column& column : table.columns) {
    if (!column.is_virtual) {
      columns.push_back(column.name);
    }
  }
  return build_row_hash(table, columns, "t", text_form_);
}

std::string CopyPair::build_identity_hash(const Table& table) const {
  return build_row_hash(table, get_identity_columns(table), "t", text_form_);
}

}  // namespace pgreshard
