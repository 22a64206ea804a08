#include "verifier/checksum/constraints.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/ownership/references.hpp"
#include "core/postgres/connection/search_path.hpp"
#include "core/util/sql_text.hpp"
#include "verifier/sql/deferrable_constraints.hpp"

namespace pgreshard {
namespace {

// Rows of two tenants cannot collide, and the source has already checked those of one.
bool separates_tenants(const ClassifiedTable& table, const nlohmann::json& parts) {
  return std::ranges::any_of(parts, [&](const nlohmann::json& part) {
    return part.at("column") == table.tenant_column && part.at("operator") == "=";
  });
}

// `constraint` is a row of deferrable_constraints.sql.
std::string from_colliding_rows(const Scope& scope, const ClassifiedTable& table,
                                const Row& constraint, const nlohmann::json& parts) {
  std::vector<std::string> values;
  std::vector<std::string> collisions{"other.ctid <> t.ctid"};
  for (const nlohmann::json& part : parts) {
    const auto expression = part.at("expression").get<std::string>();
    const std::string mine = fmt::format("mine.pgreshard_{}", values.size());
    values.push_back(fmt::format("{} AS pgreshard_{}", expression, values.size()));
    std::vector<std::string> ways{fmt::format("({}) OPERATOR({}.{}) {}", expression,
                                              part.at("schema").get<std::string>(),
                                              part.at("operator").get<std::string>(), mine)};
    if (constraint.boolean(5)) {
      ways.push_back(fmt::format("({}) IS NULL AND {} IS NULL", expression, mine));
    }
    collisions.push_back(any_of(ways));
  }
  // The expressions name their columns unqualified, so each means the innermost table.
  return fmt::format(
      "FROM ONLY {0} t, LATERAL (SELECT {1}) mine WHERE {2} AND {3} "
      "AND EXISTS (SELECT FROM ONLY {0} other WHERE {3} AND {4})",
      constraint.view(2), join_with_commas(values), scope.selects(table, "t"), constraint.view(4),
      all_of(collisions));
}

// Such rows may still be arriving in the base's own move. The cutover checks for deleted ones.
bool is_replicated_to(const Scope& scope, const ClassifiedTable& table) {
  return !scope.has_replicated_parents(table) &&
         std::ranges::any_of(table.replicated_for,
                             [&](const TenantId& base) { return scope.has_part_of(base); });
}

}  // namespace

std::string build_count_and_sample_query(const Table& table, const std::string& from) {
  if (table.key.empty()) {
    return fmt::format("SELECT count(*), NULL::text {}", from);
  }
  // A LIMIT on the search itself would make the planner expect an early end, and probe row by row.
  return fmt::format(
      "WITH pgreshard_found AS MATERIALIZED (SELECT '(' || concat_ws(', ', {}) || ')' AS key {}) "
      "SELECT count(*), array_to_string(ARRAY(SELECT key FROM pgreshard_found LIMIT 5), ', ') "
      "FROM pgreshard_found",
      format_column_list(table.key, "t"), from);
}

std::string describe_sample(const Table& table, std::int64_t count, std::string_view keys) {
  const std::string rows = fmt::format("{} row{}", count, count == 1 ? "" : "s");
  return keys.empty() ? rows
                      : fmt::format("{}, such as ({})={}", rows, join_with_commas(table.key), keys);
}

std::string build_dangling_rows_query(const ShardingSchema& sharding_schema,
                                      const ClassifiedTable& table, const ForeignKey& key,
                                      const std::string& condition) {
  const ClassifiedTable& target = *sharding_schema.find(key.target);
  return build_count_and_sample_query(
      table, fmt::format("FROM {} t WHERE {} AND {}", table.relation(), condition,
                         is_dangling(key, target, "t")));
}

Problems check_deferrable_constraints(Session& shard, const Scope& scope) {
  Problems problems;
  for (const Row& constraint : query_catalog(shard, sql::deferrable_constraints)) {
    const ClassifiedTable* table =
        scope.sharding_schema().find({constraint.text(0), constraint.text(1)});
    const auto parts = nlohmann::json::parse(constraint.view(6));
    if (table == nullptr || table->role != TableRole::tenant || separates_tenants(*table, parts)) {
      continue;
    }
    const Rows found = shard.run(build_count_and_sample_query(
        *table, from_colliding_rows(scope, *table, constraint, parts)));
    if (found.front().integer(0) > 0) {
      problems.push_back(
          {"constraint", table->name.display(),
           fmt::format("violates {} on {}, where other rows have the same values: {}",
                       format_display_name(constraint.view(3)), shard.name(),
                       describe_sample(*table, found.front().integer(0), found.front().view(1))),
           "change the colliding value in one of the two tenants, or abort the move"});
    }
  }
  return problems;
}

Problems check_foreign_keys(CopyPair& pair) {
  const ShardingSchema& sharding_schema = pair.scope().sharding_schema();
  Problems problems;
  for (const ClassifiedTable* table : sharding_schema.with_role(TableRole::tenant)) {
    for (const ForeignKey& key : table->foreign_keys) {
      const ClassifiedTable* target = sharding_schema.find(key.target);
      // The cutover waits for the reference rows, which lag until then.
      if (target == nullptr || sharding_schema.has_reference_rows(*target) ||
          stays_within_tenant(sharding_schema, *table, key, *target) ||
          is_replicated_to(pair.scope(), *target)) {
        continue;
      }
      const std::string query = build_dangling_rows_query(sharding_schema, *table, key,
                                                          pair.scope().selects(*table, "t"));
      const Rows found = pair.session(kCopy).run(query);
      const std::int64_t count = found.front().integer(0);
      if (count > 0 && count > pair.session(kOriginal).run(query).front().integer(0)) {
        problems.push_back(
            {"foreign-key", table->name.display(),
             fmt::format("violates {} on {}, where {} lacks the parents of {}",
                         format_display_name(key.name), pair.session(kCopy).name(),
                         key.target.display(),
                         describe_sample(*table, count, found.front().view(1))),
             fmt::format("give {} the missing rows, or move their tenant along with this one",
                         pair.session(kCopy).name())});
      }
    }
  }
  return problems;
}

}  // namespace pgreshard
