#include "operations/query/parser/read_query.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/util/sql_text.hpp"
#include "operations/query/foreign/grouped_keys.hpp"
#include "operations/sql/called_functions.hpp"
#include "operations/sql/named_relations.hpp"

namespace pgreshard {
namespace {

constexpr const char* kOnlyQueries =
    "`query` takes one SELECT, WITH, VALUES or TABLE statement that only reads";

// As the subquery of a view, nothing else parses, and its columns may share a name.
std::string reprint(Session& home, const std::string& sql) {
  try {
    home.query(fmt::format("CREATE OR REPLACE TEMP VIEW pgreshard_query AS "
                           "SELECT FROM ({}\n) pgreshard_query",
                           sql),
               {});
  } catch (const SqlError& error) {
    if (error.is("42601") || error.is("0A000")) {
      throw UsageError(fmt::format("{}; {}", error.what(), kOnlyQueries), "usage.not-read-only");
    }
    throw;
  }
  const std::string view = home.run(
                                   "SET LOCAL search_path = pg_catalog, pg_temp; "
                                   "SELECT pg_get_viewdef('pg_temp.pgreshard_query'::regclass)")
                               .front()
                               .text(0);
  const std::size_t start = view.find('(') + 1;
  return view.substr(start, view.rfind(") pgreshard_query") - start);
}

// A parent's rule is applied to the rows of the tables that inherit from it.
bool have_children_same_role(const ShardingSchema& sharding_schema, const ClassifiedTable& parent,
                             const Row& relation) {
  const auto heirs =
      Tree::parse(relation.optional(7).value_or("[]")).get<std::set<std::uint32_t>>();
  return std::ranges::all_of(sharding_schema.tables, [&](const ClassifiedTable& table) {
    return !heirs.contains(table.oid) ||
           (table.role == parent.role && table.tenant_column == parent.tenant_column &&
            parent.paths.empty() &&
            (parent.role != TableRole::tenant || !sharding_schema.can_be_ownerless(table)));
  });
}

// Returns the queries of the views among them.
std::map<QualifiedName, std::string> find_relations(Session& home,
                                                    const ShardingSchema& sharding_schema,
                                                    ReadQuery& query) {
  std::map<QualifiedName, std::string> views;
  query.tables.clear();
  for (const Row row : home.run(std::string(sql::named_relations))) {
    const NamedTable named{{row.text(0), row.text(1)},
                           row.text(2),
                           sharding_schema.find({row.text(3), row.text(4)}),
                           row.boolean(6)};
    query.tables[named.name] = named;
    if (!row.is_null(5)) {
      views[named.name] = row.text(5);
    } else if (named.table == nullptr) {
      throw UsageError(
          fmt::format("{} is no table that the configuration places, so nothing says which "
                      "shard's rows count; read it on a shard",
                      named.name.display()),
          "usage.unclassified-table");
    } else if (!have_children_same_role(sharding_schema, *named.table, row)) {
      throw UsageError(
          fmt::format("the tables that inherit from {} do not find their tenant as it does; "
                      "read each of them by its own name",
                      named.name.display()));
    }
  }
  return views;
}

void find_functions(Session& home, ReadQuery& query) {
  for (const Row row : home.run(std::string(sql::called_functions))) {
    if (row.boolean(3)) {
      throw UsageError(fmt::format("{}() is VOLATILE, so it could change something; {}",
                                   row.view(0), kOnlyQueries),
                       "usage.volatile-function");
    }
    if (row.boolean(4)) {
      throw UsageError(
          fmt::format("{}() could read tables, and would see one shard's rows only; write its "
                      "SQL into the query, or declare it IMMUTABLE if it is",
                      row.view(0)),
          "usage.function-reads-tables");
    }
    if (row.boolean(1)) {
      query.aggregates.insert(row.text(0));
    }
    if (row.boolean(2)) {
      query.varying.insert(row.text(0));
    }
  }
}

}  // namespace

const NamedTable* ReadQuery::named_by(const Tree& range_var) const {
  return range_var.contains("schemaname") ? &tables.at(get_relation(range_var)) : nullptr;
}

bool ReadQuery::is_aggregate(const Tree& node) const {
  const Tree& call = child(node, "func_call");
  return !call.is_null() && !call.contains("over") &&
         aggregates.contains(get_names(call.at("funcname")).back());
}

ReadQuery analyze_query(Session& home, const ShardingSchema& sharding_schema,
                        const std::string& typed) {
  ReadQuery query{reprint(home, extract_single_statement(typed))};
  std::set<QualifiedName> written_out;
  for (std::size_t depth = 1;; ++depth) {
    const std::map<QualifiedName, std::string> views = find_relations(home, sharding_schema, query);
    if (views.empty()) {
      break;
    }
    query.sql = reprint(home, replace_tables(query, [&](const NamedTable& named, bool) {
                          return views.contains(named.name) ? views.at(named.name) : "";
                        }));
    for (const auto& [name, definition] : views) {
      written_out.insert(name);
    }
    if (depth > written_out.size()) {
      throw UsageError(fmt::format("the view {} reads itself", views.begin()->first.display()));
    }
  }
  find_functions(home, query);
  query.sql = add_dependent_group_columns(query);
  query.tree = parse_select(query.sql);
  if (!find_all(query.tree, "locking_clause").empty()) {
    throw UsageError(fmt::format("the query locks rows; {}", kOnlyQueries), "usage.row-locks");
  }
  if (!find_all(query.tree, "range_table_sample").empty()) {
    throw UsageError("TABLESAMPLE cannot read several shards; write WHERE random() < 0.01");
  }
  return query;
}

std::string replace_tables(const ReadQuery& query, const TableReplacer& subquery) {
  constexpr std::string_view kOnly = "ONLY ";
  const Tree located = parse_located(query.sql);
  std::map<std::size_t, const Tree*, std::greater<>> last_first;
  for (const Tree* mention : find_all(located, "range_var")) {
    last_first[mention->at("location")] = mention;
  }
  std::string sql = query.sql;
  for (const auto& [start, mention] : last_first) {
    const NamedTable* named = query.named_by(*mention);
    const std::size_t prefix = mention->contains("inh") ? 0 : kOnly.size();
    const std::string rows = named == nullptr ? "" : subquery(*named, prefix > 0);
    if (!rows.empty()) {
      sql.replace(start - prefix, prefix + named->spelling.size(),
                  fmt::format("({}) {}", rows,
                              mention->contains("alias") ? "" : quote_name(named->name.name)));
    }
  }
  return sql;
}

}  // namespace pgreshard
