#include "copier/copy_state.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

Position read_position(const Row& row) {
  Position position{Lsn::parse(row.view(0))};
  for (const auto& commit : nlohmann::json::parse(row.view(1))) {
    position.deferred_commits.insert(Lsn::parse(commit.get<std::string>()));
  }
  return position;
}

std::string format_position_values(const Position& position) {
  std::vector<std::string> deferred_commits;
  for (const Lsn commit : position.deferred_commits) {
    deferred_commits.push_back(commit.text());
  }
  return fmt::format("'{}', '{}'", position.next.text(), format_array(deferred_commits));
}

std::string quote_stored_name(const Table& table) {
  return quote_literal(table.name.quoted());
}

}  // namespace

std::string TableState::build_copied_rows_condition(const ClassifiedTable& table) const {
  std::vector<std::string> ranges;
  for (auto chunk = copied.begin(); chunk != copied.end();) {
    const std::size_t first = *chunk;
    std::size_t end = first;
    for (; chunk != copied.end() && *chunk == end; ++chunk) {
      ++end;
    }
    ranges.push_back(chunks.range(first, end).condition(table, "t"));
  }
  return any_of(ranges);
}

CopyState load_copy_state(Session& destination, MoveId move) {
  const Parameters id{std::to_string(move.value)};
  CopyState state;
  for (const Row& row : destination.query(
           "SELECT next_lsn, to_json(held_back), fingerprint, needs_repair, EXISTS (SELECT FROM "
           "pgreshard.stale_keys WHERE move = $1), (SELECT coalesce(json_object_agg(table_name, "
           "bounds "
           "ORDER BY cardinality(bounds) DESC), '{}') FROM pgreshard.copy_repairs WHERE move = $1) "
           "FROM pgreshard.copy_streams WHERE move = $1",
           id)) {
    // Of several entries for one table, the last applies.
    nlohmann::json::parse(row.view(5)).get_to(state.pending_repairs);
    state.stream = {read_position(row), row.boolean(3) || !state.pending_repairs.empty()};
    state.has_stale_keys = row.boolean(4);
    if (row.view(2).starts_with('{')) {
      state.fingerprint = decode_stream_fingerprint(row.text(2));
    } else {
      state.format1_fingerprint = row.text(2);
    }
  }
  for (const Row& row :
       destination.query("SELECT next_lsn, to_json(held_back), table_name, range_column, "
                         "estimated_rows FROM pgreshard.copy_tables WHERE move = $1",
                         id)) {
    state.tables[row.text(2)] = {row.text(3), {{}, row.integer(4)}, {}, read_position(row)};
  }
  for (const Row& row : destination.query(
           "SELECT table_name, unnest(bounds) FROM pgreshard.copy_tables WHERE move = $1", id)) {
    state.tables.at(row.text(0)).chunks.bounds.push_back(row.text(1));
  }
  for (const Row& row : destination.query(
           "SELECT table_name, piece FROM pgreshard.copy_chunks WHERE move = $1", id)) {
    state.tables.at(row.text(0)).copied.insert(static_cast<std::size_t>(row.integer(1)));
  }
  return state;
}

std::string build_create_stream_sql(MoveId move, Lsn start, const StreamFingerprint& fingerprint) {
  return fmt::format("INSERT INTO pgreshard.copy_streams VALUES ({}, {}, {}, false);", move.value,
                     format_position_values({start}),
                     quote_literal(encode_stream_fingerprint(fingerprint)));
}

std::string build_store_fingerprint_sql(MoveId move, const StreamFingerprint& fingerprint) {
  return fmt::format("UPDATE pgreshard.copy_streams SET fingerprint = {} WHERE move = {};",
                     quote_literal(encode_stream_fingerprint(fingerprint)), move.value);
}

std::string build_request_repair_sql(MoveId move, const std::string& quoted_name,
                                     const std::vector<std::string>& bounds) {
  return fmt::format("{}INSERT INTO pgreshard.copy_repairs VALUES ({}, {}, {});",
                     build_finish_repair_sql(move, quoted_name), move.value,
                     quote_literal(quoted_name), quote_literal(format_array(bounds)));
}

std::string build_finish_repair_sql(MoveId move, const std::string& quoted_name) {
  return fmt::format("DELETE FROM pgreshard.copy_repairs WHERE move = {} AND table_name = {};",
                     move.value, quote_literal(quoted_name));
}

std::string build_delete_stale_keys_sql(MoveId move, const std::string& quoted_name) {
  return fmt::format("DELETE FROM pgreshard.stale_keys WHERE move = {} AND table_name = {};",
                     move.value, quote_literal(quoted_name));
}

std::string build_store_stream_sql(MoveId move, const StreamState& stream) {
  return fmt::format(
      "UPDATE pgreshard.copy_streams SET (next_lsn, held_back, needs_repair) = ({}, {}) WHERE move "
      "= {};",
      format_position_values(stream.position), stream.needs_repair, move.value);
}

std::string build_store_stream_position_sql(MoveId move, Lsn next) {
  return fmt::format("UPDATE pgreshard.copy_streams SET next_lsn = '{}' WHERE move = {};",
                     next.text(), move.value);
}

std::string build_delete_stream_sql(MoveId move) {
  return fmt::format(
      "DELETE FROM pgreshard.copy_streams WHERE move = {0};"
      "DELETE FROM pgreshard.stale_keys WHERE move = {0};"
      "DELETE FROM pgreshard.copy_repairs WHERE move = {0};"
      "UPDATE pgreshard.copy_tables SET next_lsn = DEFAULT, held_back = DEFAULT WHERE move = {0};",
      move.value);
}

std::string build_store_table_sql(MoveId move, const Table& table, const TableState& state) {
  std::string statements =
      fmt::format("INSERT INTO pgreshard.copy_tables VALUES ({}, {}, {}, {}, {});", move.value,
                  quote_stored_name(table), quote_literal(state.range_column),
                  quote_literal(format_array(state.chunks.bounds)), state.chunks.estimated_rows);
  for (const std::size_t chunk : state.copied) {
    statements += build_store_chunk_sql(move, table, chunk);
  }
  return statements;
}

std::string build_store_table_position_sql(MoveId move, const Table& table,
                                           const Position& position) {
  return fmt::format(
      "UPDATE pgreshard.copy_tables SET (next_lsn, held_back) = ({}) "
      "WHERE move = {} AND table_name = {};",
      format_position_values(position), move.value, quote_stored_name(table));
}

std::string build_store_chunk_sql(MoveId move, const Table& table, std::size_t chunk) {
  return fmt::format("INSERT INTO pgreshard.copy_chunks VALUES ({}, {}, {});", move.value,
                     quote_stored_name(table), chunk);
}

std::string build_delete_table_sql(MoveId move, const std::string& quoted_name) {
  return fmt::format(
      "DELETE FROM pgreshard.copy_chunks WHERE move = {0} AND table_name = {1};"
      "DELETE FROM pgreshard.copy_tables WHERE move = {0} AND table_name = {1};",
      move.value, quote_literal(quoted_name));
}

std::string build_delete_copy_state_sql(MoveId move) {
  return build_delete_stream_sql(move) + fmt::format(
                                             "DELETE FROM pgreshard.copy_chunks WHERE move = {0};"
                                             "DELETE FROM pgreshard.copy_tables WHERE move = {0};",
                                             move.value);
}

}  // namespace pgreshard
