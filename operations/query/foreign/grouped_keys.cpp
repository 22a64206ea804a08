#include "operations/query/foreign/grouped_keys.hpp"

#include <algorithm>

#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

using ColumnName = std::vector<std::string>;  // its table's alias, and its own

ColumnName column_name(const Tree& node) {
  return get_names(child(child(node, "column_ref"), "fields"));
}

// The aliases of the tables whose whole primary key is among `grouped`.
std::set<std::string> find_tables_grouped_by_key(const Tree& select, const ReadQuery& query,
                                                 const std::set<ColumnName>& grouped) {
  std::set<std::string> aliases;
  for (const Tree* mention : find_all(child(select, "from_clause"), "range_var")) {
    const auto is_grouped_key = [&](const Index& index) {
      return index.primary && std::ranges::all_of(index.columns, [&](const std::string& column) {
               return grouped.contains({get_alias(*mention), column});
             });
    };
    const NamedTable* named = query.named_by(*mention);
    if (named != nullptr && !child(*mention, "alias").contains("colnames") &&
        std::ranges::any_of(named->table->indexes, is_grouped_key)) {
      aliases.insert(get_alias(*mention));
    }
  }
  return aliases;
}

// Each with a comma after it.
std::string list_dependent_columns(const Tree& select, const ReadQuery& query) {
  std::set<ColumnName> grouped;
  for (const Tree& key : select.at("group_clause")) {
    grouped.insert(column_name(key));
  }
  const std::set<std::string> aliases = find_tables_grouped_by_key(select, query, grouped);
  std::string columns;
  for (const char* clause :
       {"distinct_clause", "target_list", "having_clause", "window_clause", "sort_clause"}) {
    walk(child(select, clause), [&](const Tree& node) {
      const ColumnName name = column_name(node);
      if (name.size() == 2 && aliases.contains(name[0]) && grouped.insert(name).second) {
        columns += quote_name(name[0]) + "." + (name[1].empty() ? "*" : quote_name(name[1])) + ", ";
      }
      return !query.is_aggregate(node);
    });
  }
  return columns;
}

}  // namespace

std::string add_dependent_group_columns(const ReadQuery& query) {
  std::map<std::size_t, std::string, std::greater<>> last_first;
  walk(parse_located(query.sql), [&](const Tree& node) {
    for (const Tree& key : child(node, "group_clause")) {
      if (key.contains("column_ref")) {
        last_first[key["column_ref"].at("location")] = list_dependent_columns(node, query);
        break;
      }
    }
    return true;
  });
  std::string sql = query.sql;
  for (const auto& [start, columns] : last_first) {
    sql.insert(start, columns);
  }
  return sql;
}

}  // namespace pgreshard
