#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/model/endpoint.hpp"
#include "planner/keys/statement_shape.hpp"

namespace pgreshard {

// The application's statements that have taken the most time, by pg_stat_statements. The server
// plans each one, and runs none.

struct TopStatement {
  std::string text;
  std::int64_t calls = 0;
  double total_ms = 0;
  std::optional<StatementShape> shape;
  std::string error;  // why it has no shape
};

struct TopStatements {
  std::vector<TopStatement> statements;
  std::string unavailable_reason;  // with the remedy, if they could not be read
};

// At most `count`, of those that touch one of `tables`.
TopStatements read_top_statements(const Endpoint& database, const std::vector<Table>& tables,
                                  std::size_t count);

}  // namespace pgreshard
