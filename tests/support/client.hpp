#pragma once

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

struct pg_conn;

namespace pgreshard::test {

/// Values as text. NULL reads as "NULL"; select `x IS NULL` where that is ambiguous.
using Row = std::vector<std::string>;
using Rows = std::vector<Row>;

/// `state` is the SQLSTATE: "08006" when the connection failed.
struct SqlFailure : std::runtime_error {
  SqlFailure(const std::string& message, std::string sqlstate, std::string detail_text);
  std::string state;
  std::string detail;
};

/// One connection, in UTF-8, that shares no code with the product. Every call takes one or more
/// statements, answers for the last, and throws SqlFailure.
class Client {
 public:
  explicit Client(const std::string& url);

  void run(const std::string& sql);
  Rows rows(const std::string& sql);
  /// The first column of every row.
  std::vector<std::string> column(const std::string& sql);
  /// The first column of the only row.
  std::string value(const std::string& sql);
  std::int64_t number(const std::string& sql);
  /// The SQLSTATE with which `sql` fails, or "" if it succeeds.
  std::string sqlstate(const std::string& sql);

  /// Starts a statement that is expected to block; `finish` waits for it.
  void send(const std::string& sql);
  Rows finish();

  /// For what this class excludes, such as COPY and notifications.
  [[nodiscard]] pg_conn* handle() const { return connection_.get(); }

 private:
  std::unique_ptr<pg_conn, void (*)(pg_conn*)> connection_;
};

/// `text` as an SQL string constant.
std::string literal(const std::string& text);

}  // namespace pgreshard::test
