#include "copier/shared/shared_copy_state.hpp"

#include <fmt/format.h>

#include <ranges>

#include "copier/sql/row_conflicts.hpp"
#include "copier/sql/shared_copy_state.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

constexpr std::string_view kSharedCopyLockPrefix = "pgreshard shared rows ";
constexpr int kConflictColumnCount = 4;

std::string format_key_elements(std::string_view pattern, std::size_t first, const Table& table) {
  std::string elements;
  for (std::size_t i = first; i < first + get_identity_columns(table).size(); ++i) {
    elements += (i == first ? "" : ", ") + fmt::format(fmt::runtime(pattern), i);
  }
  return elements;
}

}  // namespace

RowConflict make_row_conflict(bool is_retained, const SqlError& error) {
  return {is_retained, error.what(), error.is_retryable()};
}

RowConflicts load_row_conflicts(Session& shard, const SharedRowSet& rows) {
  RowConflicts conflicts;
  for (const Row name : shard.prepared(
           "SELECT DISTINCT table_name FROM pgreshard.unsynchronized_rows WHERE row_set = $1",
           {rows.name})) {
    const auto table = std::ranges::find(rows.tables, name.text(0),
                                         [](const Table* each) { return each->name.quoted(); });
    if (table == rows.tables.end()) {
      shard.query(
          "DELETE FROM pgreshard.unsynchronized_rows WHERE row_set = $1 AND table_name = $2",
          {rows.name, name.text(0)});
      continue;
    }
    for (const Row row : shard.query(fmt::format("SELECT is_retained, cause, is_transient, since, "
                                                 "{} FROM pgreshard.unsynchronized_rows "
                                                 "WHERE row_set = $1 AND table_name = $2",
                                                 format_key_elements("key[{}]", 1, **table)),
                                     {rows.name, name.text(0)})) {
      const Key key(std::from_range, row.values() | std::views::drop(kConflictColumnCount));
      conflicts[*table][key] = {row.boolean(0), row.text(1), row.boolean(2), row.text(3)};
    }
  }
  return conflicts;
}

void store_row_conflicts(Session& shard, const SharedRowSet& rows, const RowConflicts& previous,
                         const RowConflicts& conflicts) {
  if (!previous.empty()) {
    shard.query("DELETE FROM pgreshard.unsynchronized_rows WHERE row_set = $1", {rows.name});
  }
  for (const auto& [table, by_key] : conflicts) {
    Keys values;
    for (const auto& [key, conflict] : by_key) {
      const bool is_old = previous.contains(table) && previous.at(table).contains(key);
      values.push_back({conflict.is_retained ? "t" : "f", conflict.cause,
                        conflict.is_transient ? "t" : "f",
                        is_old ? previous.at(table).at(key).since : "now"});
      values.back().append_range(key);
    }
    shard.run(fmt::format(
        "INSERT INTO pgreshard.unsynchronized_rows SELECT {}, {}, ARRAY[{}], given_0::boolean, "
        "given_1, given_2::boolean, given_3::timestamptz FROM {}",
        quote_literal(rows.name), quote_literal(table->name.quoted()),
        format_key_elements("given_{}", kConflictColumnCount, *table),
        build_values_relation(values, kConflictColumnCount + get_identity_columns(*table).size())));
  }
}

Problems describe_row_conflicts(Session& shard, Duration min_age, const std::string& set_name) {
  Problems problems;
  for (const Row row : shard.query(std::string(sql::row_conflicts),
                                   {fmt::format("{} ms", min_age.count()), set_name})) {
    const bool is_retained = row.boolean(1);
    problems.push_back(
        {is_retained ? "shared-rows.retained" : "shared-rows.rejected",
         fmt::format("{} on {}", row.view(0), shard.name()),
         fmt::format("{} row(s) {}, such as the one with the key ({}): {}", row.integer(2),
                     is_retained
                         ? "were deleted or got a new key on their origin, and stay here unchanged"
                         : "cannot be written here",
                     row.view(3), row.view(4)),
         is_retained ? "delete or change the rows that refer to them on this shard, or restore "
                       "them on their origin"
                     : "remove the cause on this shard, or change the row on its origin; a worker "
                       "retries it"});
  }
  return problems;
}

std::string format_position_values(const SharedCopyPosition& copy) {
  return fmt::format("{}, '{}', '{} ms'", quote_literal(copy.origin), copy.position.text(),
                     copy.lag.count());
}

std::string build_upsert_position_sql(const std::string& set_name, const std::string& values) {
  return fmt::format(
      "INSERT INTO pgreshard.shared_row_copies VALUES ({}, {}, clock_timestamp()) "
      "ON CONFLICT (row_set) DO UPDATE SET origin = excluded.origin, position = excluded.position, "
      "lag = excluded.lag, stored_at = excluded.stored_at",
      quote_literal(set_name), values);
}

std::optional<SharedCopyState> find_shared_copy_state(Session& shard, const std::string& set_name) {
  const Rows found = shard.prepared(std::string(sql::shared_copy_state),
                                    {set_name, std::string(kSharedCopyLockPrefix) + set_name});
  if (found.empty()) {
    return std::nullopt;
  }
  const Row row = found.front();
  return SharedCopyState{{row.text(0), Lsn::parse(row.view(1)), Duration(row.integer(2))},
                         row.boolean(3)};
}

bool try_lock_shared_copy(Session& shard, const std::string& set_name) {
  return shard
      .query("SELECT pg_try_advisory_lock(hashtextextended($1, 0))",
             {std::string(kSharedCopyLockPrefix) + set_name})
      .front()
      .boolean(0);
}

void terminate_shared_copy_writer(Session& shard, const std::string& set_name) {
  shard.query(
      "SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid) "
      "WHERE locktype = 'advisory' AND (classid::bigint << 32 | objid::bigint) = "
      "hashtextextended($1, 0) "
      "AND datname = current_database() AND application_name = current_setting('application_name') "
      "AND pid <> pg_backend_pid()",
      {std::string(kSharedCopyLockPrefix) + set_name});
}

}  // namespace pgreshard
