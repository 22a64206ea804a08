#include "operations/install/merge/row_versions.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "copier/backfill/row_transfer.hpp"
#include "core/ownership/scope.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {

Keys project_versions(const Table& table, const Keys& rows,
                      const std::vector<std::string>& columns) {
  const std::vector<std::string> stored = table.stored_columns();
  Keys projected(rows.size());
  for (const std::string& column : columns) {
    const auto position =
        static_cast<std::size_t>(std::ranges::find(stored, column) - stored.begin());
    for (std::size_t i = 0; i < rows.size(); ++i) {
      projected[i].push_back(rows[i].at(position));
    }
  }
  return projected;
}

std::string build_reference_row_condition(const ReferenceMerge& merge,
                                          const ClassifiedTable& table) {
  return Scope::reference_rows(std::make_shared<ShardingSchema>(merge.sharding_schema))
      .selects(table, "t");
}

std::vector<std::optional<Key>> read_home_versions(const ReferenceMerge& merge,
                                                   const ClassifiedTable& table, const Keys& rows,
                                                   std::string_view row_lock) {
  const std::vector<std::string> identity = get_identity_columns(table);
  const Keys keys = project_versions(table, rows, identity);
  const std::string condition = all_of(
      {build_identity_condition(table, keys, "t"), build_reference_row_condition(merge, table)});
  const Keys found =
      merge.home
          .run(fmt::format("{} {}", build_select_sql(table, table.stored_columns(), condition),
                           row_lock))
          .values();
  const Keys found_keys = project_versions(table, found, identity);
  std::map<Key, const Key*> by_key;
  for (std::size_t i = 0; i < found.size(); ++i) {
    by_key[found_keys[i]] = &found[i];
  }
  std::vector<std::optional<Key>> versions;
  versions.reserve(keys.size());
  for (const Key& key : keys) {
    const auto entry = by_key.find(key);
    versions.push_back(entry == by_key.end() ? std::nullopt : std::optional(*entry->second));
  }
  return versions;
}

std::string build_version_json(const Table& table, std::size_t first) {
  const std::vector<std::string> columns = table.stored_columns();
  std::vector<std::string> values;
  values.reserve(columns.size());
  for (std::size_t i = 0; i < columns.size(); ++i) {
    values.push_back(build_value_expression(first + i, {.type = "text"}));
  }
  return fmt::format("jsonb_object({}::text[], ARRAY[{}])", quote_literal(format_array(columns)),
                     join_with_commas(values));
}

}  // namespace pgreshard
