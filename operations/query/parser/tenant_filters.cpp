#include "operations/query/parser/tenant_filters.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>

#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

// Leaves every table to a plain scan, whose filter is then all that the query says of its rows.
constexpr const char* kPlainScans =
    "SET LOCAL enable_indexscan = off; SET LOCAL enable_indexonlyscan = off; "
    "SET LOCAL enable_bitmapscan = off; SET LOCAL enable_partition_pruning = off; "
    "SET LOCAL constraint_exclusion = off; SET LOCAL max_parallel_workers_per_gather = 0; ";

// EXPLAIN's names for subqueries are no SQL until they are one word.
constexpr const char* kSubquery = "pgreshard_subquery";

Tree parse_filter(std::string filter) {
  for (const char* name : {"hashed SubPlan ", "SubPlan ", "InitPlan "}) {
    boost::replace_all(filter, name, kSubquery);
  }
  try {
    return parse_expression(filter);
  } catch (const UsageError&) {
    return {};
  }
}

// Without the cast, if that is to one of the types in which tenants are compared.
Tree strip_casts(const Tree& node) {
  static const std::set<std::string> kinds{"int2", "int4", "int8", "uuid", "text"};
  const Tree& cast = child(node, "type_cast");
  const std::vector<std::string> type = get_names(child(child(cast, "type_name"), "names"));
  const bool is_plain = !type.empty() && (type.size() == 1 || type[0] == "pg_catalog");
  return is_plain && kinds.contains(type.back()) ? cast.at("arg") : node;
}

// The text of an array of the only tenants that can meet the condition, if it names them.
std::optional<std::string> extract_tenant_list(const Tree& condition, const std::string& alias,
                                               const ClassifiedTable& table,
                                               const ShardingSchema& sharding_schema) {
  const Tree& test = child(condition, "a_expr");
  const bool is_list = child(test, "kind") == "AEXPR_OP_ANY";
  if ((!is_list && child(test, "kind") != "AEXPR_OP") ||
      get_names(test.at("name")) != std::vector<std::string>{"="}) {
    return std::nullopt;
  }
  const bool reversed = strip_casts(child(test, "lexpr")).contains("a_const");
  const Tree& side = child(test, reversed ? "rexpr" : "lexpr");
  // A varchar column is compared as text.
  const bool relabelled = !table.tenant_column.empty() && sharding_schema.tenant_type == "text" &&
                          table.column(table.tenant_column).base_type == "character varying";
  const auto column =
      get_names(child(child(relabelled ? strip_casts(side) : side, "column_ref"), "fields"));
  if (table.tenant_column.empty() || column != std::vector{alias, table.tenant_column} ||
      !table.column(table.tenant_column).deterministic) {
    return std::nullopt;
  }
  const Tree constant = child(strip_casts(child(test, reversed ? "lexpr" : "rexpr")), "a_const");
  if (!constant.contains("ival") && !constant.contains("sval")) {
    return std::nullopt;
  }
  const std::string value = constant.contains("ival")
                                ? std::to_string(constant["ival"].value("ival", 0))
                                : constant["sval"].value("sval", "");
  if (value.contains(kSubquery)) {
    return std::nullopt;
  }
  return is_list ? value : format_array({value});
}

const ClassifiedTable* find_scanned_table(const Tree& node, const ReadQuery& query) {
  const QualifiedName name{node.value("Schema", ""), node.at("Relation Name")};
  for (const auto& [spelling, named] : query.tables) {
    if (std::ranges::contains(named.table->leaves, name, &Leaf::name)) {
      return named.table;
    }
  }
  return nullptr;
}

// For each table, the tenants that each of its scans lets through.
using ScanFilters = std::map<const ClassifiedTable*, std::set<std::optional<std::string>>>;

ScanFilters read_scans(const Tree& plan, const ShardingSchema& sharding_schema,
                       const ReadQuery& query) {
  ScanFilters filters;
  walk(plan, [&](const Tree& node) {
    const ClassifiedTable* table =
        node.contains("Relation Name") ? find_scanned_table(node, query) : nullptr;
    if (table != nullptr && table->role == TableRole::tenant) {
      std::optional<std::string> tenants;
      for (const Tree& condition : split_conjuncts(parse_filter(node.value("Filter", "true")))) {
        tenants = tenants
                      ? tenants
                      : extract_tenant_list(condition, node.at("Alias"), *table, sharding_schema);
      }
      filters[table].insert(tenants);
    }
    return true;
  });
  return filters;
}

// EXPLAIN would call the columns by the names that the query gave them.
bool renames_columns(const ReadQuery& query) {
  return std::ranges::any_of(find_all(query.tree, "range_var"), [&](const Tree* mention) {
    return query.named_by(*mention) != nullptr && child(*mention, "alias").contains("colnames");
  });
}

}  // namespace

TenantFilters find_filtered_tenants(Session& home, const ShardingSchema& sharding_schema,
                                    const ReadQuery& query) {
  const Rows explained = home.run(
      fmt::format("{}EXPLAIN (VERBOSE, COSTS OFF, FORMAT JSON) {}", kPlainScans, query.sql));
  // An SQL_ASCII database can hold bytes that JSON cannot. Then every shard is read.
  const Tree plan = Tree::parse(explained.front().view(0), nullptr, false);
  TenantFilters expected;
  for (const auto& [table, filters] : read_scans(plan, sharding_schema, query)) {
    if (filters.contains(std::nullopt) || renames_columns(query)) {
      continue;
    }
    Tenants& tenants = expected[table];
    for (const std::optional<std::string>& array : filters) {
      for (const Row row :
           home.query(fmt::format("SELECT id::text FROM unnest($1::{}[]) id WHERE id IS NOT NULL",
                                  sharding_schema.tenant_type),
                      {array})) {
        tenants.push_back({row.text(0)});
      }
    }
  }
  return expected;
}

std::optional<Tenants> get_query_tenants(const ReadQuery& query, const TenantFilters& expected) {
  Tenants tenants;
  for (const auto& [name, named] : query.tables) {
    if (const auto found = expected.find(named.table); found != expected.end()) {
      tenants.append_range(found->second);
    } else if (named.table->role != TableRole::reference) {
      return std::nullopt;
    }
  }
  return tenants;
}

}  // namespace pgreshard
