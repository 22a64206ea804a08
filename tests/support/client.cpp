#include "tests/support/client.hpp"

#include <fmt/format.h>
#include <libpq-fe.h>

#include <array>
#include <utility>

namespace pgreshard::test {
namespace {

using OwnedResult = std::unique_ptr<PGresult, void (*)(PGresult*)>;
constexpr const char* connection_failure = "08006";

PGconn* connect_in_utf8(const std::string& url) {
  const std::array<const char*, 3> keys{"client_encoding", "dbname", nullptr};
  const std::array<const char*, 3> values{"UTF8", url.c_str(), nullptr};
  return PQconnectdbParams(keys.data(), values.data(), 1);
}

std::string get_error_field(const PGresult* result, int field, const char* fallback) {
  const char* text = PQresultErrorField(result, field);
  return text != nullptr ? text : fallback;
}

Rows get_rows(const PGresult* result) {
  Rows rows(PQntuples(result));
  for (int row = 0; row < PQntuples(result); ++row) {
    for (int column = 0; column < PQnfields(result); ++column) {
      const bool null = PQgetisnull(result, row, column) != 0;
      rows[row].emplace_back(null ? "NULL" : PQgetvalue(result, row, column));
    }
  }
  return rows;
}

}  // namespace

SqlFailure::SqlFailure(const std::string& message, std::string sqlstate, std::string detail_text)
    : std::runtime_error(message), state(std::move(sqlstate)), detail(std::move(detail_text)) {}

Client::Client(const std::string& url) : connection_(connect_in_utf8(url), PQfinish) {
  if (PQstatus(handle()) != CONNECTION_OK) {
    throw SqlFailure(PQerrorMessage(handle()), connection_failure, "");
  }
  PQsetNoticeProcessor(handle(), [](void* /*unused*/, const char* /*notice*/) {}, nullptr);
}

void Client::send(const std::string& sql) {
  if (PQsendQuery(connection_.get(), sql.c_str()) == 0) {
    throw SqlFailure(PQerrorMessage(connection_.get()), connection_failure, "");
  }
}

Rows Client::finish() {
  OwnedResult last(nullptr, PQclear);
  const auto failed = [&] { return last && PQresultStatus(last.get()) == PGRES_FATAL_ERROR; };
  while (OwnedResult next{PQgetResult(connection_.get()), PQclear}) {
    if (!failed()) last = std::move(next);
  }
  if (failed()) {
    throw SqlFailure(PQresultErrorMessage(last.get()),
                     get_error_field(last.get(), PG_DIAG_SQLSTATE, connection_failure),
                     get_error_field(last.get(), PG_DIAG_MESSAGE_DETAIL, ""));
  }
  return get_rows(last.get());
}

Rows Client::rows(const std::string& sql) {
  send(sql);
  return finish();
}

void Client::run(const std::string& sql) {
  rows(sql);
}

std::vector<std::string> Client::column(const std::string& sql) {
  std::vector<std::string> values;
  for (Row& row : rows(sql)) values.push_back(std::move(row.at(0)));
  return values;
}

std::string Client::value(const std::string& sql) {
  const auto values = column(sql);
  if (values.size() != 1) {
    throw std::runtime_error(fmt::format("{} rows instead of one from: {}", values.size(), sql));
  }
  return values.front();
}

std::int64_t Client::number(const std::string& sql) {
  return std::stoll(value(sql));
}

std::string Client::sqlstate(const std::string& sql) {
  try {
    run(sql);
    return "";
  } catch (const SqlFailure& failure) {
    return failure.state;
  }
}

std::string literal(const std::string& text) {
  std::string quoted = "E'";
  for (const char letter : text) quoted.append(letter == '\'' || letter == '\\' ? 2 : 1, letter);
  return quoted + "'";
}

}  // namespace pgreshard::test
