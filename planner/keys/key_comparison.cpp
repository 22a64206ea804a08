#include "planner/keys/key_comparison.hpp"

#include <algorithm>

#include "core/postgres/catalog.hpp"
#include "core/util/spelling.hpp"
#include "planner/keys/key_candidates.hpp"
#include "planner/per_shard_constraints.hpp"

namespace pgreshard {
namespace {

constexpr std::size_t kMaxLikelyKeys = 5;

// As typed: in SQL's quotes, as the catalog has it, or in other capitals.
std::string resolve_column_name(const std::vector<Table>& tables, const std::string& typed) {
  if (typed.size() > 2 && typed.starts_with('"') && typed.ends_with('"')) {
    return typed.substr(1, typed.size() - 2);
  }
  if (std::ranges::none_of(tables, [&](const Table& table) { return table.find_column(typed); })) {
    return to_lower_case(typed);
  }
  return typed;
}

void add_coverage(Session& session, const ShardingSchema& sharding_schema, KeyReport& report) {
  for (const ClassifiedTable& table : sharding_schema.tables) {
    if (table.role != TableRole::tenant) {
      report.other_tables.push_back(table.name.display());
      continue;
    }
    report.tables.push_back(table.name.display());
    report.constraints += static_cast<std::size_t>(std::ranges::count_if(
        table.indexes, [](const Index& index) { return index.unique || index.exclusion; }));
  }
  std::ranges::sort(report.tables);
  for (const PerShardConstraint& constraint :
       find_per_shard_constraints(session, sharding_schema, {})) {
    report.per_shard_constraints.push_back(constraint.index->name);
  }
}

}  // namespace

KeyComparison compare_keys(const Endpoint& database, const KeyRequest& request) {
  Session session(database);
  const std::vector<Table> tables = read_catalog(session).tables;
  std::vector<std::pair<std::string, ShardingSchema>> candidates;
  for (const std::string& typed :
       request.columns.empty() ? find_candidate_keys(tables, kMaxLikelyKeys) : request.columns) {
    const std::string column = resolve_column_name(tables, typed);
    candidates.emplace_back(column, build_schema_for_key(tables, column));
  }
  if (candidates.empty()) {
    throw UsageError("no column is in a foreign key or named like one; name the candidates");
  }
  std::optional<WriteSample> writes;
  if (request.sample_writes) {
    writes.emplace(database, *request.sample_writes);
  }
  KeyComparison comparison{.top = read_top_statements(database, tables, request.statements)};
  for (const auto& [column, sharding_schema] : candidates) {
    KeyReport report{
        column, measure_spread(session, sharding_schema, request.shards, request.sample_bytes),
        writes ? largest_write_share(session, sharding_schema, *writes) : std::nullopt};
    add_coverage(session, sharding_schema, report);
    for (const TopStatement& statement : comparison.top.statements) {
      report.statements.push_back(
          statement.shape ? std::optional(evaluate_statement_fit(*statement.shape, sharding_schema))
                          : std::nullopt);
    }
    comparison.keys.push_back(std::move(report));
  }
  return comparison;
}

}  // namespace pgreshard
