#include "copier/backfill/backfill.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "copier/backfill/row_transfer.hpp"
#include "core/ownership/chunks.hpp"
#include "core/postgres/connection/transaction.hpp"
#include "core/util/system/parallel.hpp"

namespace pgreshard {
namespace {

// Includes the column's type and collation, because stored bounds are invalid if either changes.
std::string describe_range(const ClassifiedTable& table) {
  const Column* column = find_range_column(table);
  return column == nullptr ? ""
                           : fmt::format("{} {} {}", column->name, column->type, column->collation);
}

}  // namespace

TableState make_copied_table_state(const ClassifiedTable& table) {
  return {describe_range(table), {}, {0}};
}

void Backfill::plan(bool reuse_existing_rows) {
  std::string statements;
  std::vector<const ClassifiedTable*> unplanned;
  std::map<std::string, TableState> known;
  for (const ClassifiedTable* table : scope.sharding_schema().with_role(TableRole::tenant)) {
    const auto stored = state.tables.find(table->name.quoted());
    if (stored != state.tables.end() && stored->second.range_column == describe_range(*table)) {
      known.insert(state.tables.extract(stored));
    } else {
      unplanned.push_back(table);
    }
  }
  for (const auto& [name, outdated] : state.tables) {
    statements += build_delete_table_sql(stream_config.token.move, name);
  }
  state.tables = std::move(known);

  std::vector<TableState> planned(unplanned.size());
  // Most tables are small, so more than a few connections cost more time than they save.
  for_each_item(unplanned.size(), unplanned.size() > 16 ? stream_config.parallelism : 1,
                [&](std::size_t item, std::size_t worker_index) {
                  planned[item] = plan_table(*unplanned[item], reuse_existing_rows, worker_index);
                });
  for (std::size_t i = unplanned.size(); i-- > 0;) {
    if (owns_copied_rows(*unplanned[i])) {
      planned[i] = make_copied_table_state(*unplanned[i]);
    }
    statements += build_store_table_sql(stream_config.token.move, *unplanned[i], planned[i]);
    state.tables[unplanned[i]->name.quoted()] = std::move(planned[i]);
  }
  if (!statements.empty()) {
    Transaction(destination[0], build_begin_write_sql(stream_config.token, "backfill", {}))
        .commit(statements);
  }
}

TableState Backfill::plan_table(const ClassifiedTable& table, bool reuse_existing_rows,
                                std::size_t worker_index) {
  TableState planned{describe_range(table)};
  if ((reuse_existing_rows || scope.has_replicated_parents(table)) &&
      !destination[worker_index]
           .run(build_select_sql(table, {}, scope.selects(table, "t")) + " LIMIT 1")
           .empty()) {
    planned.copied.insert(0);
  } else {
    const auto split_table = [&](const Scope& rows) {
      return split_into_chunks(source[worker_index], rows, table, stream_config.chunk_bytes);
    };
    planned.chunks = shared_scan == nullptr
                         ? split_table(scope)
                         : shared_scan->chunks(table.name.quoted() + planned.range_column,
                                               [&](const Tenants& all) {
                                                 return split_table(scope.with_tenants(all));
                                               });
  }
  return planned;
}

// A parent must be complete before its children, so the parent of reused rows is repaired too.
bool Backfill::owns_copied_rows(const ClassifiedTable& table) const {
  const ShardingSchema& sharding_schema = scope.sharding_schema();
  return std::ranges::any_of(sharding_schema.tables, [&](const ClassifiedTable& child) {
    return std::ranges::any_of(scope.paths(child), [&](const OwnerPath& path) {
      return path.parent == sharding_schema.index_of(table) && !state.of(child).copied.empty();
    });
  });
}

bool Backfill::complete() const {
  return std::ranges::all_of(state.tables,
                             [](const auto& table) { return table.second.complete(); });
}

double Backfill::get_copied_fraction() const {
  double copied = 0;
  double all = 0;
  for (const auto& [name, table] : state.tables) {
    const auto rows = static_cast<double>(table.chunks.estimated_rows + 1);
    all += rows;
    copied +=
        rows * static_cast<double>(table.copied.size()) / static_cast<double>(table.chunks.size());
  }
  return copied / all;
}

}  // namespace pgreshard
