#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "copier/decode/position.hpp"
#include "copier/fingerprints/stream_fingerprint.hpp"
#include "core/model/key_range.hpp"
#include "core/postgres/connection/session.hpp"

// A stream's progress as the destination stores it (copier/sql/shard1_copies.sql). The caller must
// run the SQL that these functions return in the transaction that writes the rows.
namespace pgreshard {

struct TableState {
  std::string range_column;
  KeyChunks chunks;
  std::set<std::size_t> copied;
  Position position;

  [[nodiscard]] bool complete() const { return copied.size() == chunks.size(); }
  // A condition on alias `t` for the rows in copied chunks. Valid only on the source, whose
  // collation defines the chunks.
  [[nodiscard]] std::string build_copied_rows_condition(const ClassifiedTable& table) const;
};

struct StreamState {
  Position position;
  bool needs_repair = false;
};

struct CopyState {
  std::optional<StreamState> stream;
  std::map<std::string, TableState> tables;  // by quoted name
  bool has_stale_keys = false;
  // With a stream, one of these two is set.
  std::optional<StreamFingerprint> fingerprint;
  std::string format1_fingerprint;  // from release 0.2.0
  // The tables that a repair has yet to compare, by quoted name: the low bound of each remaining
  // chunk, or none for the whole table.
  std::map<std::string, std::vector<std::string>> pending_repairs;

  [[nodiscard]] const TableState& of(const Table& table) const {
    return tables.at(table.name.quoted());
  }
  TableState& of(const Table& table) { return tables.at(table.name.quoted()); }
};

CopyState load_copy_state(Session& destination, MoveId move);

std::string build_create_stream_sql(MoveId move, Lsn start, const StreamFingerprint& fingerprint);
std::string build_store_fingerprint_sql(MoveId move, const StreamFingerprint& fingerprint);
// Replaces the table's pending repair.
std::string build_request_repair_sql(MoveId move, const std::string& quoted_name,
                                     const std::vector<std::string>& bounds);
std::string build_finish_repair_sql(MoveId move, const std::string& quoted_name);
std::string build_delete_stale_keys_sql(MoveId move, const std::string& quoted_name);
std::string build_store_stream_sql(MoveId move, const StreamState& stream);
std::string build_store_stream_position_sql(MoveId move, Lsn next);
std::string build_delete_stream_sql(MoveId move);
std::string build_store_table_sql(MoveId move, const Table& table, const TableState& state);
std::string build_store_table_position_sql(MoveId move, const Table& table,
                                           const Position& position);
std::string build_store_chunk_sql(MoveId move, const Table& table, std::size_t chunk);
std::string build_delete_table_sql(MoveId move, const std::string& quoted_name);
std::string build_delete_copy_state_sql(MoveId move);

}  // namespace pgreshard
