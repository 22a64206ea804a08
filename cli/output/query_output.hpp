#pragma once

#include <cstdio>
#include <memory>
#include <string>
#include <vector>

#include "core/postgres/connection/session.hpp"

namespace pgreshard {

// Buffers a query's rows until the last has arrived, so that a failure prints no partial result.
class QueryOutput {
 public:
  // `csv` is safe to open in a spreadsheet; `raw_csv` is what COPY writes.
  enum class Format { table, csv, raw_csv, json };

  explicit QueryOutput(Format format);

  void fetch(Session& session, const std::string& query);
  void print();

 private:
  void add_table_row(std::string_view line);
  void spool(std::string_view text);

  Format format_;
  std::vector<std::vector<std::string>> table_;
  std::size_t table_bytes_ = 0;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> spool_;
};

}  // namespace pgreshard
