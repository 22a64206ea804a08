#include "copier/shared/value_writer.hpp"

#include <fmt/format.h>

#include "copier/backfill/row_transfer.hpp"
#include "copier/shared/shared_row_sql.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

struct FinalRow {
  const Key* values = nullptr;
  bool is_new = false;
};

std::map<const ClassifiedTable*, std::map<Key, FinalRow>> reduce_to_final_rows(
    const SharedRowTransactions& transactions) {
  std::map<const ClassifiedTable*, std::map<Key, FinalRow>> tables;
  for (const auto& transaction : transactions) {
    for (const SharedRowChange& change : transaction->changes) {
      if (change.row) {
        FinalRow& row = tables[change.table][change.key];
        row = {&*change.row, row.is_new || change.is_insertion};
      }
    }
  }
  return tables;
}

}  // namespace

std::string build_announce_write_sql(const std::string& set_name) {
  return fmt::format(
      R"(SELECT pg_logical_emit_message(true, 'pgreshard', '{{"move" : null, "purpose" : "{}"}}'::text))",
      set_name == kReferenceRowSetName ? "reference" : "lend");
}

bool ValueWriter::try_write(const SharedRowTransactions& transactions,
                            const SharedCopyPosition& position) {
  std::string statements;
  try {
    for (const auto& [table, rows] : reduce_to_final_rows(transactions)) {
      Keys updated;
      Keys inserted;
      for (const auto& [key, row] : rows) {
        (row.is_new ? inserted : updated).push_back(*row.values);
      }
      // An update can free a unique value for an insertion.
      statements += updated.empty() ? "" : build_execute_update_sql(*table, updated) + ";";
      statements += inserted.empty() ? "" : build_insert_sql(*table, inserted) + ";";
    }
    if (!is_prepared_) {
      shard_.run(fmt::format(
          "PREPARE store_position (text, pg_lsn, interval, boolean) AS WITH stored AS ({}) {} "
          "WHERE $4",
          build_upsert_position_sql(set_name_, "$1, $2, $3"), build_announce_write_sql(set_name_)));
      is_prepared_ = true;
    }
    shard_.run(fmt::format("EXECUTE store_position({}, {}); {}", format_position_values(position),
                           !statements.empty(), statements));
    return true;
  } catch (const SqlError&) {
    return false;
  }
}

std::string ValueWriter::build_execute_update_sql(const ClassifiedTable& table, const Keys& rows) {
  std::vector<std::string> parameters;
  std::vector<std::string> arguments;
  for (std::size_t i = 0; i < rows.front().size(); ++i) {
    parameters.push_back(fmt::format("${}::text[]", i + 1));
    arguments.push_back(format_column_array(rows, i));
  }
  if (!update_statements_.contains(&table)) {
    const std::string name = fmt::format("update_shared_rows_{}", update_statements_.size());
    const std::string update = build_update_rows_sql(table, build_arrays_relation(parameters));
    shard_.run(fmt::format("PREPARE {} AS {}", name,
                           update.empty() ? "SELECT " + join_with_commas(parameters) : update));
    update_statements_[&table] = name;
  }
  return fmt::format("EXECUTE {}({})", update_statements_.at(&table), join_with_commas(arguments));
}

}  // namespace pgreshard
