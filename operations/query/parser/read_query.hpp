#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "core/ownership/sharding_schema.hpp"
#include "core/postgres/connection/session.hpp"
#include "operations/query/parser/sql_tree.hpp"

namespace pgreshard {

// A table or a partition that a query names.
struct NamedTable {
  QualifiedName name;
  std::string spelling;                    // in the query's text
  const ClassifiedTable* table = nullptr;  // of a partition, its root
  bool has_children = false;
};

// The user's query after home has parsed it and printed it again. Views and `*` are written out,
// casts are explicit, tables have their schema and columns their table, and only built-in
// functions have no schema.
struct ReadQuery {
  std::string sql;
  Tree tree;
  std::map<QualifiedName, NamedTable> tables;
  std::set<std::string> aggregates;
  std::set<std::string> varying;  // functions that return sets, or another value at each call

  // Null for the name of a WITH query.
  [[nodiscard]] const NamedTable* named_by(const Tree& range_var) const;
  // With OVER it is a window function, and no aggregate.
  [[nodiscard]] bool is_aggregate(const Tree& node) const;
};

// Runs nothing of `typed`. Throws UsageError unless it is one query that has no effects, and that
// reads tables only where it names them. The session must be in a transaction, to be rolled back.
ReadQuery analyze_query(Session& home, const ShardingSchema& sharding_schema,
                        const std::string& typed);

// The query's text with a subquery in place of each table. `only` says that ONLY came before it.
// Empty text leaves the table as it is.
using TableReplacer = std::function<std::string(const NamedTable&, bool only)>;
std::string replace_tables(const ReadQuery& query, const TableReplacer& subquery);

}  // namespace pgreshard
