#include "operations/install/merge/conflict_search.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "copier/backfill/row_transfer.hpp"
#include "core/directory/moves/moves.hpp"
#include "core/postgres/connection/transaction.hpp"
#include "core/postgres/cursor.hpp"
#include "core/util/sql_text.hpp"
#include "core/util/system/failpoint.hpp"
#include "operations/install/merge/row_versions.hpp"
#include "operations/sql/pass_merged_key.hpp"

namespace pgreshard {
namespace {

// The table's key, if it is one integer column. Otherwise empty.
std::string get_integer_key(const Table& table) {
  const std::string type = table.key.size() == 1 ? table.column(table.key.front()).base_type : "";
  return type == "bigint" || type == "integer" || type == "smallint" ? table.key.front() : "";
}

// A condition on the column shard_row that holds if the shard's spaced sequence has drawn its key.
// Returns nullopt if no spaced sequence fills the key.
std::optional<std::string> build_own_key_condition(const ReferenceMerge& merge,
                                                   const Table& table) {
  const std::string key = get_integer_key(table);
  if (key.empty()) {
    return std::nullopt;
  }
  std::int64_t step = 0;
  std::int64_t own_remainder = 0;
  std::vector<std::string> remainders;
  for (Session* session : merge.fleet) {
    const Rows spacing = session->query(
        "SELECT seqincrement, mod(pgreshard.sequence_position(seqrelid), seqincrement) FROM "
        "pg_sequence "
        "WHERE seqrelid = pg_get_serial_sequence($1, $2)::regclass AND seqincrement >= $3::bigint",
        {table.name.quoted(), key, std::to_string(merge.directory.installation().stride)});
    if (spacing.empty()) {
      return std::nullopt;
    }
    remainders.push_back(spacing.front().text(1));
    if (session == &merge.shard) {
      step = spacing.front().integer(0);
      own_remainder = spacing.front().integer(1);
    }
  }
  // Keys from before the spacing have every remainder, including those that no shard draws.
  const std::string last_unspaced =
      fmt::format("SELECT max({0}) FROM {1} WHERE mod({0}, {2}) NOT IN ({3})", quote_name(key),
                  table.relation(), step, join_with_commas(remainders));
  const std::int64_t boundary = std::max(merge.home.run(last_unspaced).front().integer(0),
                                         merge.shard.run(last_unspaced).front().integer(0));
  return fmt::format(
      "(shard_row ->> {0})::bigint > {1} AND mod((shard_row ->> {0})::bigint, {2}) = {3}",
      quote_literal(key), boundary, step, own_remainder);
}

struct DeleteStatistics {
  bool has_deletes = false;
  bool is_complete = false;  // they have counted about as many inserts as the table has rows
};

DeleteStatistics read_delete_statistics(Session& home, const Table& table) {
  const Rows counts = home.query(
      fmt::format(
          "SELECT sum(pg_stat_get_tuples_deleted(oid)) > 0, "
          "sum(pg_stat_get_tuples_inserted(oid)) >= 0.9 * (SELECT count(*) FROM {}) "
          "FROM (SELECT $1::oid UNION SELECT relid FROM pg_partition_tree($1::oid)) tree(oid)",
          table.relation()),
      {std::to_string(table.oid)});
  return {counts.front().boolean(0), counts.front().boolean(1)};
}

bool is_foreign_key_target(const ShardingSchema& sharding_schema, const Table& table) {
  return std::ranges::any_of(sharding_schema.tables, [&](const ClassifiedTable& other) {
    return std::ranges::contains(other.foreign_keys, table.name, &ForeignKey::target);
  });
}

// A row that home lacks was created on the shard, or deleted on home. This condition on shard_row
// holds where the evidence is for the first, so that a deleted row does not come back unasked.
std::string build_created_condition(const ReferenceMerge& merge, const ClassifiedTable& table,
                                    bool was_tenant_table) {
  if (table.key.empty()) {
    return "false";  // a changed row looks like a new one
  }
  if (was_tenant_table) {
    return fmt::format(
        "NOT EXISTS (SELECT FROM pgreshard.borrowed_rows b WHERE b.table_name = c.table_name AND "
        "b.key = ARRAY(SELECT shard_row ->> name FROM unnest({}::text[]) name))",
        quote_literal(format_array(table.key)));
  }
  if (const std::optional<std::string> is_own_key = build_own_key_condition(merge, table)) {
    // A move from the shard may have copied its row to another, on which it was deleted.
    return std::ranges::contains(load_all_moves(merge.directory), merge.shard.name(), &Move::source)
               ? "false"
               : *is_own_key;
  }
  const DeleteStatistics statistics = read_delete_statistics(merge.home, table);
  // A migration may have filled a new table with the same rows under other keys on each shard.
  return statistics.is_complete && !statistics.has_deletes &&
                 is_foreign_key_target(merge.sharding_schema, table)
             ? "true"
             : "false";
}

void store_differences(const ReferenceMerge& merge, const ClassifiedTable& table,
                       const Keys& rows) {
  const std::vector<std::optional<Key>> home_versions = read_home_versions(merge, table, rows);
  const std::size_t width = rows.front().size();
  Keys pairs;  // the shard's version, home's, and whether home has one
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (home_versions[i] != rows[i]) {
      Key& pair = pairs.emplace_back(rows[i]);
      pair.append_range(home_versions[i].value_or(Key(width)));
      pair.emplace_back(home_versions[i] ? "true" : "false");
    }
  }
  if (!pairs.empty()) {
    merge.shard.run(fmt::format(
        "INSERT INTO pgreshard.reference_conflicts (table_name, shard_row, home_row) "
        "SELECT {}, {}, CASE WHEN {} THEN {} END FROM {}",
        quote_literal(table.name.quoted()), build_version_json(table, 0),
        build_value_expression(2 * width, {.type = "boolean"}), build_version_json(table, width),
        build_values_relation(pairs, (2 * width) + 1)));
  }
}

// A migration that ran on every shard has inserted the same row under different keys and times.
void undecide_duplicates(const ReferenceMerge& merge, const ClassifiedTable& table) {
  std::vector<std::string> on_shard;
  std::vector<std::string> on_home;
  for (const std::string& name : table.stored_columns()) {
    if (!std::ranges::contains(table.key, name) &&
        !table.column(name).base_type.starts_with("timestamp")) {
      on_shard.push_back("shard_row ->> " + quote_literal(name));
      on_home.push_back(
          fmt::format("CASE num_nulls({0}) WHEN 0 THEN concat({0}) END COLLATE \"default\"",
                      format_column_list({name}, "t")));
    }
  }
  if (on_shard.empty()) {
    return;
  }
  for_each_batch(
      merge.shard,
      fmt::format("SELECT id, ARRAY[{}] FROM pgreshard.reference_conflicts WHERE table_name = {} "
                  "AND keep = 'shard' AND NOT is_resolved",
                  join_with_commas(on_shard), quote_literal(table.name.quoted())),
      [&](const Keys& rows) {
        const Rows duplicates = merge.home.run(fmt::format(
            "SELECT given_0 FROM {} WHERE given_1 IN (SELECT ARRAY[{}]::text FROM {} t WHERE {})",
            build_values_relation(rows, 2), join_with_commas(on_home), table.relation(),
            build_reference_row_condition(merge, table)));
        merge.shard.run(
            fmt::format("UPDATE pgreshard.reference_conflicts SET keep = NULL WHERE id IN (SELECT "
                        "given_0::bigint FROM {})",
                        build_values_relation(duplicates.values(), 1)));
      });
}

// An unspaced sequence on home would otherwise draw the keys of the merged rows again.
void advance_home_sequence(const ReferenceMerge& merge, const Table& table) {
  if (const std::string key = get_integer_key(table); !key.empty()) {
    const Rows highest =
        merge.shard.run(fmt::format("SELECT max({}) FROM {}", quote_name(key), table.relation()));
    merge.home.query(std::string(sql::pass_merged_key),
                     {table.name.quoted(), key, highest.front().optional(0)});
  }
}

}  // namespace

void record_conflicts(const ReferenceMerge& merge, const ClassifiedTable& table) {
  const std::string name = table.name.quoted();
  const std::string columns = format_array(table.stored_columns());
  const Rows pending = merge.shard.query(
      "SELECT was_tenant_table, compared_columns IS NULL "
      "FROM pgreshard.unmerged_tables WHERE table_name = $1 AND "
      "compared_columns IS DISTINCT FROM $2",
      {name, columns});
  if (pending.empty()) {
    return;
  }
  Transaction transaction(merge.shard);
  merge.shard.query(
      "DELETE FROM pgreshard.reference_conflicts WHERE table_name = $1 AND NOT is_resolved",
      {name});
  for_each_batch(
      merge.shard,
      build_select_sql(table, table.stored_columns(), build_reference_row_condition(merge, table)),
      [&](const Keys& rows) { store_differences(merge, table, rows); });
  // By a second comparison, home may have deleted a row that the first one merged.
  if (pending.front().boolean(1)) {
    merge.shard.query(
        "UPDATE pgreshard.reference_conflicts c SET keep = 'shard' WHERE table_name = $1 AND NOT "
        "is_resolved AND home_row IS NULL AND " +
            build_created_condition(merge, table, pending.front().boolean(0)),
        {name});
    undecide_duplicates(merge, table);
  }
  merge.shard.query(
      "UPDATE pgreshard.unmerged_tables SET compared_columns = $2 WHERE table_name = $1",
      {name, columns});
  advance_home_sequence(merge, table);
  transaction.commit();
  hit_failpoint("merge-compared");
}

}  // namespace pgreshard
