#include <fmt/format.h>

#include <algorithm>

#include "core/ownership/references.hpp"
#include "core/ownership/scope.hpp"
#include "core/postgres/connection/transaction.hpp"
#include "core/util/spelling.hpp"
#include "core/util/sql_text.hpp"
#include "planner/check_context.hpp"

// Rows whose tenant is NULL: the `nulls` key must say who writes them, and a foreign key must find
// its target on every shard that has its row.
namespace pgreshard {
namespace {

// `from` is a FROM list with its WHERE clause. With an index on the tenant column, or a CHECK that
// excludes NULL, this reads few rows whatever the statistics estimate.
bool has_any_row(Session& shard, const std::string& from) {
  const Transaction reading(
      shard, "BEGIN; SET LOCAL enable_seqscan = off; SET LOCAL constraint_exclusion = on");
  return !shard.run(fmt::format("SELECT FROM {} LIMIT 1", from)).empty();
}

void check_nulls_key(const InspectedShard& shard, const ClassifiedTable& table,
                     Findings& findings) {
  if (!table.paths.empty() || table.nulls != NullTenantRule::unspecified ||
      table.column(table.tenant_column).not_null ||
      !has_any_row(*shard.session, fmt::format("{} WHERE {} IS NULL", table.relation(),
                                               quote_name(table.tenant_column)))) {
    return;
  }
  const std::string column = format_display_name(table.tenant_column);
  findings.error(
      "undecided", fmt::format("{} on {}", table.name.display(), shard.name()),
      fmt::format("has rows whose {} is NULL, which a tenant would not find after a move", column),
      fmt::format("under tables: write {}: {{column: {}, nulls: reference}} if every shard needs "
                  "them, or nulls: local if each shard has its own",
                  format_yaml_scalar(table.name.display()), format_yaml_scalar(column)));
}

bool has_local_rows(const ShardingSchema& sharding_schema, const ClassifiedTable& table) {
  return table.nulls == NullTenantRule::local ||
         std::ranges::any_of(table.paths, [&](const OwnerPath& path) {
           return has_local_rows(sharding_schema, sharding_schema.tables.at(path.parent));
         });
}

// Whether a row of `table` that meets `condition` references a row of `target` that meets
// `target_condition`. Both conditions call their row `t`.
bool has_reference(Session& shard, const ClassifiedTable& table, const std::string& condition,
                   const ForeignKey& key, const ClassifiedTable& target,
                   const std::string& target_condition) {
  return !shard
              .run(fmt::format("SELECT FROM (SELECT * FROM {} t WHERE {}) child, (SELECT * FROM {} "
                               "t WHERE {}) target WHERE {} LIMIT 1",
                               table.relation(), condition, target.relation(), target_condition,
                               build_foreign_key_join(key, target, "child", "target")))
              .empty();
}

void check_null_tenant_key(const CheckContext& context, const InspectedShard& shard,
                           const ClassifiedTable& table, const ForeignKey& key,
                           Findings& findings) {
  const auto& schema = shard.classification.sharding_schema;
  const ClassifiedTable* target = schema->find(key.target);
  if (target == nullptr || target->role == TableRole::reference ||
      target->role == TableRole::seed || stays_within_tenant(*schema, table, key, *target)) {
    return;
  }
  const std::string object = fmt::format("{} on {}", table.name.display(), shard.name());
  if (has_local_rows(*schema, *target) &&
      has_reference(*shard.session, table,
                    context.phase == CheckPhase::move
                        ? Scope(schema, context.tenants).selects(table, "t")
                        : build_owner_expression(*schema, table, "t") + " IS NOT NULL",
                    key, *target, build_owner_expression(*schema, *target, "t") + " IS NULL")) {
    findings.error("local-target", object,
                   fmt::format("a tenant's row references through {} a row of {} that has no "
                               "tenant, and that stays behind under nulls: local",
                               format_display_name(key.name), target->name.display()),
                   "use nulls: reference, or give that row to the tenant");
  }
  const Scope reference_rows = Scope::reference_rows(schema);
  if (schema->has_reference_rows(table) &&
      !std::ranges::contains(key.columns, table.tenant_column) &&
      has_reference(*shard.session, table, reference_rows.selects(table, "t"), key, *target,
                    target->role == TableRole::tenant ? "NOT " + reference_rows.holds(*target, "t")
                                                      : "true")) {
    findings.error(
        "unshared-target", object,
        fmt::format("a reference row references through {} a row of {} that is not on every shard",
                    format_display_name(key.name), target->name.display()),
        "make that row a reference row too, or clear the foreign key's value");
  }
}

void check_null_tenants(const CheckContext& context, Findings& findings) {
  // A rollback must not wait for a decision.
  if (!context.read_rows || (context.phase == CheckPhase::move && destination_has_copy(context))) {
    return;
  }
  for (const InspectedShard& shard : context.shards) {
    if (context.phase == CheckPhase::move && &shard != &context.origin()) {
      continue;
    }
    for (const ClassifiedTable* table :
         shard.classification.sharding_schema->with_role(TableRole::tenant)) {
      if (table->bytes > 0) {
        check_nulls_key(shard, *table, findings);
        for (const ForeignKey& key : table->foreign_keys) {
          check_null_tenant_key(context, shard, *table, key, findings);
        }
      }
    }
  }
}

const RegisterCheck kNullTenants("null-tenants", check_null_tenants);

}  // namespace
}  // namespace pgreshard
