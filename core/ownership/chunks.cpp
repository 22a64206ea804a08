#include "core/ownership/chunks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

constexpr double kPageBytes = 8192;
constexpr double kAssumedRowBytes = 100;
// The rows of a sampled page are correlated, so even chunks need enough pages, not only enough
// rows.
constexpr double kSampledPagesPerChunk = 24;
constexpr double kSampledRowsPerChunk = 100;

}  // namespace

double estimate_average_row_bytes(const Table& table) {
  return table.rows > 0 ? std::max(static_cast<double>(table.bytes) / table.rows, 30.0)
                        : kAssumedRowBytes;
}

KeyChunks split_into_chunks(Session& session, const Scope& scope, const ClassifiedTable& table,
                            std::int64_t chunk_bytes) {
  const double piece_rows =
      std::ceil(static_cast<double>(chunk_bytes) / estimate_average_row_bytes(table));
  KeyChunks chunks;
  const Column* column = find_range_column(table);
  // Without an index, counting a small tenant would read the whole table.
  const bool is_hard_to_count = column != nullptr && table.rows > piece_rows &&
                                table.paths.empty() &&
                                !table.has_index_starting_with({table.tenant_column});
  if (is_hard_to_count) {
    chunks.estimated_rows = 1;  // a sample can miss them all
  } else {
    chunks.estimated_rows =
        session
            .run(fmt::format("SELECT count(*) FROM (SELECT FROM {} t WHERE {} LIMIT {:.0f}) found",
                             table.relation(), scope.selects(table, "t"), piece_rows + 1))
            .front()
            .integer(0);
    if (column == nullptr || static_cast<double>(chunks.estimated_rows) <= piece_rows) {
      return chunks;
    }
  }

  // Wide values live in TOAST pages, which are not sampled, so rows have a floor of their own.
  const double share =
      std::min(1.0, std::max(kSampledPagesPerChunk * kPageBytes / static_cast<double>(chunk_bytes),
                             kSampledRowsPerChunk / piece_rows));
  const Rows sample = session.run(
      fmt::format("SELECT value, total, n % {4:.0f} = 0 FROM (SELECT t.{0} AS value, row_number() "
                  "OVER (ORDER BY t.{0}) AS n, "
                  "count(*) OVER () AS total FROM {1} t TABLESAMPLE SYSTEM ({2}) WHERE {3}) sample "
                  "WHERE n % {4:.0f} = 0 OR n = 1 ORDER BY n",
                  quote_name(column->name), table.relation(), share * 100, scope.holds(table, "t"),
                  std::ceil(piece_rows * share)));
  for (const Row& row : sample) {
    if (row.boolean(2) && (chunks.bounds.empty() || chunks.bounds.back() != row.view(0))) {
      chunks.bounds.push_back(row.text(0));
    }
    chunks.estimated_rows = static_cast<std::int64_t>(row.real(1) / share);
  }
  return chunks;
}

}  // namespace pgreshard
