#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/util/sql_text.hpp"
#include "planner/check_context.hpp"

namespace pgreshard {
namespace {

// A move mentions only the tables whose scans it would notice.
constexpr std::int64_t kSlowToScan = 64 * kMegabyte;

// As on (item_type, item_id), for a path whose condition gives the type.
bool has_index_on_type_and_key(const Table& table, const OwnerPath& path) {
  return std::ranges::any_of(table.indexes, [&](const Index& index) {
    return index.valid && !index.partial && !index.on_partition && index.columns.size() > 1 &&
           path.condition.starts_with(format_display_name(index.columns[0]) + " = ") &&
           std::ranges::contains(path.columns, index.columns[1]);
  });
}

void check_path_indexes(const CheckContext& context, Findings& findings) {
  const ShardingSchema& sharding_schema = *context.sharding_schema;
  std::set<std::pair<std::size_t, std::vector<std::string>>> lookups;
  for (const ClassifiedTable* table : sharding_schema.with_role(TableRole::tenant)) {
    if (table->paths.empty()) {
      lookups.insert({sharding_schema.index_of(*table), {table->tenant_column}});
    }
    for (const OwnerPath& path : table->paths) {
      if (!has_index_on_type_and_key(*table, path)) {
        lookups.emplace(sharding_schema.index_of(*table), path.columns);
      }
      lookups.emplace(path.parent, path.parent_columns);
    }
  }
  for (const auto& [index, columns] : lookups) {
    const ClassifiedTable& table = sharding_schema.tables[index];
    if ((context.phase == CheckPhase::check || table.bytes >= kSlowToScan) &&
        !table.has_index_starting_with(columns)) {
      std::vector<std::string> names;
      std::ranges::transform(columns, std::back_inserter(names), format_display_name);
      findings.warning(
          table.name.display(),
          fmt::format("no index starts with {}, so finding a tenant's rows reads the "
                      "whole table ({})",
                      join_with_commas(names), format_bytes(table.bytes)),
          fmt::format("CREATE INDEX {}ON {} ({});", table.partitioned ? "" : "CONCURRENTLY ",
                      table.name.display(), join_with_commas(names)));
    }
  }
}

const RegisterCheck kPathIndexes("path-indexes", check_path_indexes);

}  // namespace
}  // namespace pgreshard
