#include "copier/backfill/row_transfer.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/postgres/connection/search_path.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

// The source sends a message for each row; the destination reads large ones much faster.
constexpr std::size_t kCopyMessageBytes = 128 * kKilobyte;

bool can_copy_binary(const Table& table) {
  return std::ranges::all_of(table.columns,
                             [](const Column& c) { return c.portable_binary || c.generated; });
}

std::string_view get_copy_format(const Table& table) {
  return can_copy_binary(table) ? "binary" : "text";
}

std::optional<std::string_view> read_copy_row(Session& source, const Table& table) {
  try {
    return source.read_copy();
  } catch (const SqlError& error) {
    // The server does not translate this message, and gives it no SQLSTATE of its own.
    const bool is_value_too_large =
        error.is("XX000") && std::string_view(error.what()).contains("invalid memory alloc");
    if (!is_value_too_large && !error.is("54000")) {
      throw;
    }
    throw PermanentError(
        "copy.row-too-large",
        fmt::format("a row of table {} exceeds PostgreSQL's limit of 1 GB in COPY's {} format ({})",
                    table.name.display(), get_copy_format(table), error.what()),
        "find the row with octet_length() on the table's large columns, shorten or delete it, and "
        "run the command again");
  }
}

}  // namespace

RowWriter::RowWriter(Session& to, const Table& table, ByteCounter meter,
                     std::optional<Duration> timeout)
    : to_(to), meter_(std::move(meter)), timeout_(timeout) {
  renew_deadline();
  // An empty column list is a syntax error; without one, COPY omits the generated columns.
  const std::string columns = format_column_list(table.stored_columns());
  to.run(fmt::format("COPY {} {} FROM STDIN (FORMAT {})", table.name.quoted(),
                     columns.empty() ? "" : "(" + columns + ")", get_copy_format(table)));
}

void RowWriter::add(std::string_view data) {
  while (!data.empty()) {
    const std::string_view part = data.substr(0, kCopyMessageBytes - pending_.size());
    pending_ += part;
    data.remove_prefix(part.size());
    if (pending_.size() == kCopyMessageBytes) {
      flush_buffer();
    }
  }
}

void RowWriter::finish() {
  flush_buffer();
  renew_deadline();
  to_.end_copy();
}

void RowWriter::renew_deadline() {
  if (timeout_) {
    to_.set_deadline(Clock::now() + *timeout_);
  }
}

void RowWriter::flush_buffer() {
  renew_deadline();
  to_.write_copy(pending_);
  if (meter_) {
    meter_(std::ssize(pending_));
  }
  pending_.clear();
}

void demultiplex_rows(Session& from, const Table& table, const std::string& condition,
                      const std::vector<std::string>& tests, const CopyDemultiplexer::Sink& sink) {
  const bool is_shared = tests.size() > 1;
  from.run(fmt::format("COPY (SELECT {}{} FROM {} t WHERE {}) TO STDOUT (FORMAT {})",
                       format_portable_columns(table, table.stored_columns(), "t"),
                       is_shared ? ", " + join_with_commas(tests) : "", table.relation(), condition,
                       get_copy_format(table)));
  CopyDemultiplexer demultiplexer(tests.size(), can_copy_binary(table));
  while (const auto row = read_copy_row(from, table)) {
    if (is_shared) {
      demultiplexer.demultiplex(*row, sink);
    } else {
      sink(0, *row);
    }
  }
}

void copy_rows(Session& from, Session& to, const Table& table, const std::string& condition) {
  RowWriter rows(to, table, {});
  demultiplex_rows(from, table, condition, {},
                   [&](std::size_t, std::string_view row) { rows.add(row); });
  rows.finish();
}

std::string build_select_sql(const Table& table, const std::vector<std::string>& columns,
                             const std::string& condition) {
  return fmt::format("SELECT {} FROM {} t WHERE {}", format_portable_columns(table, columns, "t"),
                     table.relation(), condition);
}

std::string build_delete_sql(const Table& table, const std::string& condition) {
  return fmt::format("DELETE FROM {} t WHERE {}", table.relation(), condition);
}

std::string build_insert_sql(const Table& table, const Keys& rows) {
  const std::vector<std::string> columns = table.stored_columns();
  if (columns.empty()) {
    return fmt::format("INSERT INTO {} AS t SELECT FROM generate_series(1, {})",
                       table.name.quoted(), rows.size());
  }
  std::vector<std::string> values;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    values.push_back(build_value_expression(i, table.column(columns[i])));
  }
  return fmt::format("INSERT INTO {} AS t ({}) OVERRIDING SYSTEM VALUE SELECT {} FROM {}",
                     table.name.quoted(), format_column_list(columns), join_with_commas(values),
                     build_values_relation(rows, columns.size()));
}

}  // namespace pgreshard
