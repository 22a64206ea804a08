#pragma once

#include <map>

#include "copier/shared/shared_row_transaction.hpp"
#include "core/ownership/shared/shared_row_set.hpp"
#include "core/postgres/replication/pgoutput.hpp"

// Reference tables arrive as published changes. All else arrives as logical messages, whose fields
// are separated by zero bytes and begin with the set's name:
//
//   row TABLE VALUE...   The row with this key has changed. A value is "=" and its text, or empty.
//   table [TABLE]        Any row of the table, or of the set, may have changed.
//   action               A referential action was logged.
//   position             A client waits for the copies' positions to pass this transaction.
//
// Any role can emit a message, so one only ever causes rows to be read again.
namespace pgreshard {

// A statement that commits the message `kind` for the set, and returns an LSN before its commit.
std::string build_emit_request_sql(const std::string& set_name, std::string_view kind);

class SharedRowDecoder {
 public:
  explicit SharedRowDecoder(const SharedRowSet& rows);

  // At a commit, returns the transaction if it concerns the set.
  std::optional<SharedRowTransaction> decode(std::string_view message);

  // The end of the last commit.
  [[nodiscard]] Lsn get_position() const { return position_; }

 private:
  struct TableLayout {
    const ClassifiedTable* table;
    bool has_expected_columns;             // false for changes from before or after a migration
    std::vector<std::size_t> key_indexes;  // among the stored columns
  };

  void add_relation(const pgoutput::Relation& relation);
  void add_tuples(const pgoutput::Change& change);
  void add_message(std::string_view content);
  void add_change(SharedRowChange change, std::size_t byte_count);
  void compare_tables(const std::vector<const ClassifiedTable*>& tables);

  const SharedRowSet& rows_;
  std::map<std::uint32_t, TableLayout> published_;                     // by OID
  std::map<std::string, const ClassifiedTable*, std::less<>> tables_;  // by quoted name
  SharedRowTransaction transaction_;
  bool is_relevant_ = false;
  Lsn position_;
};

}  // namespace pgreshard
