#pragma once

#include <optional>
#include <string>
#include <vector>

#include "copier/stream_config.hpp"
#include "core/model/key_set.hpp"
#include "core/model/table.hpp"
#include "core/postgres/connection/session.hpp"
#include "core/postgres/replication/copy_demultiplexer.hpp"

// Functions that write whole rows to a table. Every condition refers to the alias `t`.
namespace pgreshard {

// A COPY into a table: in binary if every column allows it.
class RowWriter {
 public:
  // `timeout` limits each step on the server, and excludes the time that `meter` sleeps.
  RowWriter(Session& to, const Table& table, ByteCounter meter,
            std::optional<Duration> timeout = {});

  void add(std::string_view data);
  void finish();

 private:
  void flush_buffer();
  void renew_deadline();

  Session& to_;
  ByteCounter meter_;
  std::optional<Duration> timeout_;
  std::string pending_;
};

// Reads the rows once, and passes each to the targets whose entry in `tests` it satisfies. A single
// target gets all rows.
void demultiplex_rows(Session& from, const Table& table, const std::string& condition,
                      const std::vector<std::string>& tests, const CopyDemultiplexer::Sink& sink);

// Passes the rows from one COPY to another, unparsed.
void copy_rows(Session& from, Session& to, const Table& table, const std::string& condition);

std::string build_select_sql(const Table& table, const std::vector<std::string>& columns,
                             const std::string& condition);
std::string build_delete_sql(const Table& table, const std::string& condition);

// An INSERT of rows that hold the table's stored columns, to which ON CONFLICT may be added.
std::string build_insert_sql(const Table& table, const Keys& rows);

}  // namespace pgreshard
