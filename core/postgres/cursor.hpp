#pragma once

#include <functional>
#include <string>

#include "core/postgres/connection/session.hpp"

namespace pgreshard {

// Reads a declared cursor to its end, with at most `batch_rows` rows in memory.
class CursorReader {
 public:
  CursorReader(Session& session, const std::string& cursor, int batch_rows);

  [[nodiscard]] bool ended() const { return rows_.empty(); }
  [[nodiscard]] const Row& row() const { return row_; }  // valid until advance()
  void advance();

 private:
  void fetch();

  Session* session_;
  std::string fetch_;
  Rows rows_;
  Row row_ = {nullptr, 0};
};

// SQL that declares a cursor over a sorted query and runs the sort, so that several servers that
// are sent it sort at once.
std::string build_sorted_cursor_sql(const std::string& cursor, const std::string& query);

// Calls `each` with the query's rows in batches of bounded length. Precondition: the session is in
// a transaction. `each` may use it.
void for_each_batch(Session& session, const std::string& query,
                    const std::function<void(const Keys&)>& each);

}  // namespace pgreshard
