#include "core/postgres/rows.hpp"

#include <libpq-fe.h>

#include <cstdlib>
#include <stdexcept>

namespace pgreshard {

bool Row::is_null(int column) const {
  return PQgetisnull(result_, row_, column) != 0;
}

std::string_view Row::view(int column) const {
  if (column >= PQnfields(result_)) {
    throw std::out_of_range("a query returned fewer columns than expected");
  }
  return {PQgetvalue(result_, row_, column),
          static_cast<std::size_t>(PQgetlength(result_, row_, column))};
}

std::optional<std::string> Row::optional(int column) const {
  return is_null(column) ? std::nullopt : std::optional(text(column));
}

std::int64_t Row::integer(int column) const {
  return is_null(column) ? 0 : std::stoll(text(column));
}

double Row::real(int column) const {
  return is_null(column) ? 0 : std::stod(text(column));
}

Key Row::values() const {
  Key key;
  for (int column = 0; column < PQnfields(result_); ++column) {
    key.push_back(optional(column));
  }
  return key;
}

Rows::Rows(pg_result* result) : result_(result, PQclear) {}

int Rows::size() const {
  return PQntuples(result_.get());
}

std::int64_t Rows::affected() const {
  return std::strtoll(PQcmdTuples(result_.get()), nullptr, 10);
}

Row Rows::front() const {
  if (empty()) {
    throw std::out_of_range("a query returned no row where one was expected");
  }
  return begin();
}

Keys Rows::values() const {
  Keys keys;
  keys.reserve(static_cast<std::size_t>(size()));
  for (const Row& row : *this) {
    keys.push_back(row.values());
  }
  return keys;
}

}  // namespace pgreshard
