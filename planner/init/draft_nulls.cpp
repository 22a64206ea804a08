#include <fmt/format.h>

#include "core/ownership/references.hpp"
#include "core/ownership/scope.hpp"
#include "core/util/sql_text.hpp"
#include "planner/init/draft_steps.hpp"
#include "planner/init/frameworks.hpp"

namespace pgreshard {
namespace {

constexpr int kReferrerRowsReadForNulls = 100'000;

std::string build_null_tenant_condition(const ClassifiedTable& table) {
  return format_column_list({table.tenant_column}, "target") + " IS NULL";
}

// A table in which some tenant's row points at a row of `table` with no tenant, or null.
const Table* find_null_row_referrer(Session& session, const ShardingSchema& sharding_schema,
                                    const ClassifiedTable& table) {
  for (const ClassifiedTable* from : sharding_schema.with_role(TableRole::tenant)) {
    for (const ForeignKey& key : from->foreign_keys) {
      if (key.target == table.name &&
          !session
               .run(
                   fmt::format("SELECT 1 FROM (SELECT * FROM {} LIMIT {}) t WHERE EXISTS "
                               "(SELECT FROM {} target WHERE {} AND {}) AND {} IS NOT NULL LIMIT 1",
                               from->relation(), kReferrerRowsReadForNulls, table.relation(),
                               build_foreign_key_join(key, table, "t", "target"),
                               build_null_tenant_condition(table),
                               build_owner_expression(sharding_schema, *from, "t")))
               .empty()) {
        return from;
      }
    }
  }
  return nullptr;
}

// Returns nothing if every row has a tenant.
std::optional<DraftedRule> draft_nulls_rule(Session& session, const ShardingSchema& sharding_schema,
                                            const ClassifiedTable& table) {
  DraftedRule guess{
      {.table = {table.name}, .column = table.tenant_column, .nulls = NullTenantRule::reference}};
  const std::string rows =
      fmt::format("rows whose {} is NULL", format_display_name(table.tenant_column));
  try {
    if (session
            .query(fmt::format("SELECT 1 FROM {} target WHERE {} LIMIT 1", table.relation(),
                               build_null_tenant_condition(table)),
                   {})
            .empty()) {
      return std::nullopt;
    }
    if (const Table* referrer = find_null_row_referrer(session, sharding_schema, table)) {
      guess.reason = fmt::format("tenants' rows in {} point at its {}, so every shard needs those",
                                 referrer->name.display(), rows);
      return guess;
    }
    guess.decided = looks_like_log(table);
    guess.rule.nulls = guess.decided ? NullTenantRule::local : NullTenantRule::reference;
    guess.reason =
        guess.decided
            ? fmt::format("looks like a log, so its {} stay where they are written", rows)
            : fmt::format(
                  "has {}. Use nulls: reference if tenants read them, or nulls: local if not",
                  rows);
  } catch (const SqlError& error) {
    guess.decided = false;
    guess.reason = fmt::format("could not be searched for {}: {}", rows, error.what());
  }
  return guess;
}

}  // namespace

void draft_null_tenants(Session& session, const ShardingSchema& sharding_schema, Draft& draft) {
  for (const ClassifiedTable* table : sharding_schema.with_role(TableRole::tenant)) {
    if (!table->paths.empty() || !sharding_schema.can_be_ownerless(*table)) {
      continue;
    }
    if (std::optional<DraftedRule> guess = draft_nulls_rule(session, sharding_schema, *table)) {
      draft.drafted_rules[table->name] = std::move(*guess);
    }
  }
}

}  // namespace pgreshard
