#include "core/postgres/cursor.hpp"

#include <fmt/format.h>

#include <atomic>

namespace pgreshard {

CursorReader::CursorReader(Session& session, const std::string& cursor, int batch_rows)
    : session_(&session), fetch_(fmt::format("FETCH {} FROM {}", batch_rows, cursor)) {
  fetch();
}

void CursorReader::advance() {
  if (++row_ == rows_.end()) {
    fetch();
  }
}

void CursorReader::fetch() {
  rows_ = session_->run(fetch_);
  row_ = rows_.begin();
}

std::string build_sorted_cursor_sql(const std::string& cursor, const std::string& query) {
  return fmt::format(
      "SET LOCAL cursor_tuple_fraction = 1; SET LOCAL enable_sort = on; "
      "DECLARE {0} SCROLL CURSOR FOR {1}; MOVE 1 IN {0}; MOVE ABSOLUTE 0 IN {0}",
      cursor, query);
}

void for_each_batch(Session& session, const std::string& query,
                    const std::function<void(const Keys&)>& each) {
  constexpr int kBatchRows = 20000;
  static std::atomic<std::uint64_t> cursors = 0;
  const std::string cursor = fmt::format("batches_{}", ++cursors);
  const std::string fetch = fmt::format("FETCH {} FROM {}", kBatchRows, cursor);
  Rows rows = session.run(
      fmt::format("SET LOCAL cursor_tuple_fraction = 1; DECLARE {} NO SCROLL CURSOR FOR {}; {}",
                  cursor, query, fetch));
  while (!rows.empty()) {
    each(rows.values());
    rows = rows.size() < kBatchRows ? Rows() : session.run(fetch);
  }
  session.run("CLOSE " + cursor);
}

}  // namespace pgreshard
