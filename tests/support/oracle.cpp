#include "tests/support/oracle.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <catch2/catch.hpp>
#include <iterator>
#include <sstream>

namespace pgreshard::test {
namespace {

constexpr const char* pin_output = R"(
SET DateStyle = 'ISO, YMD'; SET IntervalStyle = postgres; SET TimeZone = 'UTC';
SET extra_float_digits = 3; SET bytea_output = hex; SET lc_monetary = 'C';
SET search_path = public; SET statement_timeout = 0;
)";

constexpr const char* list_columns = R"(
SELECT string_agg(quote_ident(attname), ', ' ORDER BY attname) FROM pg_attribute
WHERE attrelid = {}::regclass AND attnum > 0 AND NOT attisdropped
)";

std::string subtract_rows(const std::vector<std::string>& these,
                          const std::vector<std::string>& those) {
  std::vector<std::string> rows;
  std::ranges::set_difference(these, those, std::back_inserter(rows));
  std::string text = fmt::format("{} of {} rows", rows.size(), these.size());
  rows.resize(std::min<std::size_t>(rows.size(), 5));
  for (const auto& row : rows) text += fmt::format("\n  {:.200}", row);
  return text;
}

}  // namespace

std::vector<std::string> read_table_contents(const Database& database, const std::string& table,
                                             const std::string& where) {
  Client client = database.admin();
  client.run(pin_output);
  const auto columns = client.value(fmt::format(list_columns, literal(table)));
  auto rows =
      client.column(fmt::format("SELECT ROW({})::text FROM {} WHERE {}", columns, table, where));
  std::ranges::sort(rows);
  return rows;
}

void require_same(const std::vector<std::string>& left, const std::vector<std::string>& right) {
  if (left != right) {
    FAIL("only on the left: " << subtract_rows(left, right)
                              << "\nonly on the right: " << subtract_rows(right, left));
  }
  REQUIRE_FALSE(left.empty());
}

void require_same_rows(const Database& left, const Database& right,
                       const std::vector<std::string>& tables, const std::string& where) {
  REQUIRE_FALSE(tables.empty());
  for (const auto& table : tables) {
    INFO(table << " WHERE " << where);
    require_same(read_table_contents(left, table, where), read_table_contents(right, table, where));
  }
}

std::string dump(const Database& database) {
  std::istringstream lines(run_checked({.command = {get_postgres_program("pg_dump"),
                                                    "--exclude-table-data=pgreshard.history*",
                                                    database.url(admin_role)}})
                               .out);
  std::string text = fmt::format("{}\n", fmt::join(database.list_slots_and_publications(), "\n"));
  for (std::string line; std::getline(lines, line);) {
    // These carry a random key.
    if (!line.starts_with("\\restrict") && !line.starts_with("\\unrestrict")) text += line + '\n';
  }
  return text;
}

}  // namespace pgreshard::test
