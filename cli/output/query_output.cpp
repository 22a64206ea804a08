#include "cli/output/query_output.hpp"

#include <fmt/format.h>

#include <system_error>
#include <utility>

#include "cli/output/output.hpp"
#include "core/postgres/replication/copy_text.hpp"
#include "operations/query/spreadsheet_csv.hpp"

namespace pgreshard {
namespace {

// A table's columns are as wide as their widest cell, so it is held in memory.
constexpr std::size_t kMaxPrintedTable = 64 * kMegabyte;
constexpr std::size_t kCellOverhead = 32;

void require_io(bool succeeded, const char* what) {
  if (!succeeded) {
    throw std::system_error(errno, std::generic_category(), what);
  }
}

}  // namespace

QueryOutput::QueryOutput(Format format)
    : format_(format), spool_(format == Format::table ? nullptr : std::tmpfile(), std::fclose) {
  require_io(format == Format::table || spool_ != nullptr, "cannot create a temporary file");
}

void QueryOutput::fetch(Session& session, const std::string& query) {
  const bool json = format_ == Format::json;
  const std::vector<bool> is_numeric =
      format_ == Format::csv ? find_numeric_columns(session, query) : std::vector<bool>();
  bool is_header = true;
  session.run(fmt::format(
      "COPY ({}) TO STDOUT {}",
      json ? fmt::format("SELECT row_to_json(q.*) FROM ({}) q", query) : query,
      json ? "" : fmt::format("(FORMAT {}, HEADER)", format_ == Format::table ? "text" : "csv")));
  spool(json ? "[" : "");
  const char* separator = "";
  while (const auto line = session.read_copy()) {
    if (json) {
      spool(std::exchange(separator, ",\n ") + parse_copy_fields(*line).front());
    } else if (format_ == Format::csv) {
      spool(std::exchange(is_header, false) ? escape_formulas(*line, {})
                                            : escape_formulas(*line, is_numeric));
    } else if (format_ == Format::raw_csv) {
      spool(*line);
    } else {
      add_table_row(*line);
    }
  }
  spool(json ? "]\n" : "");
}

void QueryOutput::print() {
  if (format_ == Format::table) {
    const std::size_t rows = table_.size() - 1;
    print_result(fmt::format("{}({} row{})", format_table(table_), rows, rows == 1 ? "" : "s"));
    return;
  }
  require_io(std::fseek(spool_.get(), 0, SEEK_SET) == 0, "cannot keep the rows");
  std::string block(64 * kKilobyte, '\0');
  for (std::size_t size = block.size(); size == block.size();) {
    size = std::fread(block.data(), 1, block.size(), spool_.get());
    require_io(std::ferror(spool_.get()) == 0 && std::fwrite(block.data(), 1, size, stdout) == size,
               "cannot print the rows");
  }
  require_io(std::fflush(stdout) == 0, "cannot print the rows");
}

void QueryOutput::add_table_row(std::string_view line) {
  table_.push_back(parse_copy_fields(line));
  table_bytes_ += line.size() + kCellOverhead * table_.back().size();
  if (table_bytes_ > kMaxPrintedTable) {
    throw UsageError("the answer is too large for a table; add --csv or --json, or a LIMIT");
  }
}

void QueryOutput::spool(std::string_view text) {
  require_io(text.empty() || std::fwrite(text.data(), 1, text.size(), spool_.get()) == text.size(),
             "cannot keep the rows");
}

}  // namespace pgreshard
