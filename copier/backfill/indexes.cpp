#include "copier/backfill/indexes.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <atomic>
#include <ranges>
#include <set>

#include "copier/sql/droppable_indexes.hpp"
#include "copier/sql/sort_memory.hpp"
#include "core/postgres/connection/search_path.hpp"
#include "core/postgres/connection/transaction.hpp"
#include "core/postgres/lock_timeout.hpp"
#include "core/postgres/temp_file_limit.hpp"
#include "core/util/sql_text.hpp"
#include "core/util/system/parallel.hpp"

namespace pgreshard {
namespace {

constexpr std::int64_t kMinRowsToAnalyze = 10000;

// Replay follows the joins of ownership in both directions.
bool is_used_by_join(const Scope& scope, const ClassifiedTable& table,
                     const std::string& index_name) {
  const ShardingSchema& sharding_schema = scope.sharding_schema();
  const auto index = std::ranges::find_if(
      table.indexes, [&](const Index& each) { return each.name == index_name; });
  const auto is_on = [&](const std::vector<std::string>& columns) {
    return index == table.indexes.end() ||
           std::find_first_of(columns.begin(), columns.end(), index->columns.begin(),
                              index->columns.end()) != columns.end();
  };
  return std::ranges::any_of(sharding_schema.tables, [&](const ClassifiedTable& child) {
    return std::ranges::any_of(scope.paths(child), [&](const OwnerPath& path) {
      return (&child == &table && is_on(path.columns)) ||
             (path.parent == sharding_schema.index_of(table) && is_on(path.parent_columns));
    });
  });
}

void restore_index(Session& session, const std::string& name) {
  // Deleting the record first makes a second process wait, and then find nothing to do.
  Transaction transaction(session);
  for (const Row& row : session.query("DELETE FROM pgreshard.dropped_indexes WHERE index_name = $1 "
                                      "RETURNING definition, to_regclass($1) IS NULL, table_name",
                                      {name})) {
    try {
      if (row.boolean(1)) {
        session.query(std::string(sql::sort_memory), {row.text(2)});
        session.run("SAVEPOINT build; " + row.text(0));
      }
    } catch (const FunctionLookupError&) {
      throw;  // the missing table is not the index's
    } catch (const SqlError& error) {
      const bool lost_its_table_or_column = error.is("42P01") || error.is("42703");
      if (!lost_its_table_or_column) {
        throw;
      }
      session.run("ROLLBACK TO build");
      spdlog::warn("the index {} no longer fits its table ({}); it was: {}", name, error.what(),
                   row.view(0));
    }
  }
  transaction.commit();
}

void analyze_table(Session& session, const Table& table) {
  // From 17 on, ANALYZE ignores the search path that the function of an index expression may need.
  // With a list of columns it skips those expressions, though not those of extended statistics.
  for (const std::string& columns :
       {std::string(), "(" + format_column_list(table.stored_columns()) + ")"}) {
    try {
      session.run(fmt::format("ANALYZE {} {}", table.name.quoted(), columns));
      return;
    } catch (const FunctionLookupError& error) {
      spdlog::warn("ANALYZE of {}{} failed: {}", columns.empty() ? "" : "the columns of ",
                   table.name.display(), error.what());
    }
  }
}

}  // namespace

void drop_secondary_indexes(Session& destination, const StreamConfig& stream_config,
                            const Scope& scope, const CopyState& state) {
  std::map<std::string, const ClassifiedTable*> large;
  std::vector<std::string> names;
  for (const ClassifiedTable* table : scope.sharding_schema().with_role(TableRole::tenant)) {
    if (state.of(*table).chunks.size() > 1 && state.of(*table).copied.empty() &&
        fits_temp_file_limit(destination, table->bytes)) {
      names.push_back(table->name.quoted());
      large[names.back()] = table;
    }
  }
  if (names.empty()) {
    return;
  }
  const Parameters parameters{format_array(names), format_array(to_strings(scope.tenants())),
                              std::to_string(stream_config.chunk_bytes)};
  if (destination.query(std::string(sql::droppable_indexes), parameters).empty()) {
    return;
  }
  run_with_lock_timeout(destination, "drop the secondary indexes", [&] {
    // No tenant can arrive between the check of the guards and the commit.
    destination.run("LOCK pgreshard.guards IN SHARE MODE");
    destination.query("SELECT pgreshard.begin_write($1, $2, 'backfill', $3)",
                      {std::to_string(stream_config.token.move.value),
                       std::to_string(stream_config.token.epoch.value), parameters[1]});
    for (const Row& row : query_catalog(destination, sql::droppable_indexes, parameters)) {
      if (!is_used_by_join(scope, *large.at(row.text(1)), row.text(2))) {
        destination.query(
            "INSERT INTO pgreshard.dropped_indexes VALUES ($1, $2, $3) "
            "ON CONFLICT (index_name) DO UPDATE SET definition = $3",
            {row.text(0), row.text(1), row.text(3)});
        destination.run("DROP INDEX " + row.text(0));
      }
    }
  });
}

void restore_indexes(SessionPool& shard, const std::function<void(double)>& progress) {
  const Keys names = shard[0]
                         .run(
                             "SELECT index_name FROM pgreshard.dropped_indexes "
                             "ORDER BY pg_relation_size(to_regclass(table_name)) DESC, 1")
                         .values();
  std::atomic<int> built = 0;
  for_each_item(names.size(), shard.size(), [&](std::size_t item, std::size_t worker_index) {
    restore_index(shard[worker_index], *names[item].front());
    if (progress) {
      progress(++built / static_cast<double>(names.size()));
    }
  });
}

void analyze_copied_tables(SessionPool& destination, const Scope& scope, const CopyState& state) {
  // Even a small parent's statistics decide the plan that finds the rows which it owns.
  std::set<const ClassifiedTable*> owners;
  std::vector<const ClassifiedTable*> tables;
  for (const ClassifiedTable* table :
       scope.sharding_schema().with_role(TableRole::tenant) | std::views::reverse) {
    if (owners.contains(table) || state.of(*table).chunks.estimated_rows >= kMinRowsToAnalyze) {
      tables.push_back(table);
      for (const OwnerPath& path : scope.paths(*table)) {
        owners.insert(&scope.sharding_schema().tables[path.parent]);
      }
    }
  }
  for_each_item(tables.size(), destination.size(), [&](std::size_t item, std::size_t worker_index) {
    analyze_table(destination[worker_index], *tables[item]);
  });
}

}  // namespace pgreshard
