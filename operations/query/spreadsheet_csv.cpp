#include "operations/query/spreadsheet_csv.hpp"

#include <fmt/format.h>
#include <libpq-fe.h>

#include <algorithm>
#include <array>

namespace pgreshard {
namespace {

// The OIDs of bigint, smallint, integer, real, double precision, money and numeric.
constexpr auto kNumericTypeOids = std::to_array<Oid>({20, 21, 23, 700, 701, 790, 1700});
constexpr std::string_view kFormulaPrefixes = "=+-@\t\r\n";

// The length of the first field of `record`, with its quotes.
std::size_t get_field_length(std::string_view record) {
  bool is_in_quotes = false;
  for (std::size_t i = 0; i < record.size(); ++i) {
    if (record[i] == '"') {
      is_in_quotes = !is_in_quotes;
    } else if (!is_in_quotes && (record[i] == ',' || record[i] == '\n')) {
      return i;
    }
  }
  return record.size();
}

}  // namespace

std::vector<bool> find_numeric_columns(Session& session, const std::string& query) {
  const Rows empty_result = session.run(fmt::format("SELECT * FROM ({}) q LIMIT 0", query));
  std::vector<bool> is_numeric(static_cast<std::size_t>(PQnfields(empty_result.raw())));
  for (std::size_t i = 0; i < is_numeric.size(); ++i) {
    is_numeric[i] =
        std::ranges::contains(kNumericTypeOids, PQftype(empty_result.raw(), static_cast<int>(i)));
  }
  return is_numeric;
}

std::string escape_formulas(std::string_view record, const std::vector<bool>& is_numeric) {
  std::string escaped;
  escaped.reserve(record.size());
  for (std::size_t column = 0; !record.empty(); ++column) {
    const std::string_view field = record.substr(0, get_field_length(record));
    const std::string_view content =
        field.starts_with('"') ? field.substr(1, field.size() - 2) : field;
    const bool is_number = column < is_numeric.size() && is_numeric[column];
    if (!is_number && !content.empty() && kFormulaPrefixes.contains(content.front())) {
      escaped.append("\"'").append(content).append("\"");
    } else {
      escaped += field;
    }
    const std::string_view separator = record.substr(field.size(), 1);
    escaped += separator;
    record.remove_prefix(field.size() + separator.size());
  }
  return escaped;
}

}  // namespace pgreshard
