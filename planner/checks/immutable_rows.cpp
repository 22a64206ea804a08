#include <fmt/format.h>

#include "core/model/key_set.hpp"
#include "core/ownership/fence_state.hpp"
#include "core/postgres/connection/search_path.hpp"
#include "core/util/spelling.hpp"
#include "core/util/sql_text.hpp"
#include "planner/check_context.hpp"

// Before install makes a copy_referenced table immutable, this looks for evidence that the
// application changes its rows.
namespace pgreshard {
namespace {

constexpr int kImmutableSampleRows = 10'000;

std::int64_t count_row_changes(Session& shard, const Table& table) {
  return shard
      .query(
          "SELECT sum(pg_stat_get_tuples_updated(oid) + pg_stat_get_tuples_deleted(oid)) "
          "FROM (SELECT $1::oid UNION SELECT relid FROM pg_partition_tree($1::oid)) tree(oid)",
          {std::to_string(table.oid)})
      .front()
      .integer(0);
}

// A crash or a failover resets the statistics, but not this evidence.
bool has_divergent_copies(Session& home, Session& shard, const Table& table) {
  if (table.key.empty()) {
    return false;
  }
  const std::string digest =
      fmt::format("sha256(textsend(ROW({})::text))",
                  format_portable_columns(table, table.stored_columns(), "t"));
  const Keys copies = shard
                          .run(fmt::format("SELECT {}, {} FROM {} t LIMIT {}",
                                           format_portable_columns(table, table.key, "t"), digest,
                                           table.relation(), kImmutableSampleRows))
                          .values();
  std::vector<std::string> tests;
  for (const std::string& name : table.key) {
    const Column& column = table.column(name);
    tests.push_back(column.equals(format_column_list({name}, "t"),
                                  build_value_expression(tests.size(), column)));
  }
  return !home.run(fmt::format("SELECT FROM {}, {} t WHERE {} AND {} <> {} LIMIT 1",
                               build_values_relation(copies, table.key.size() + 1),
                               table.relation(), all_of(tests), digest,
                               build_value_expression(table.key.size(), {.type = "bytea"})))
              .empty();
}

// Empty if there is none.
std::string find_evidence_of_changes(const CheckContext& context, const Table& table) {
  for (const InspectedShard& shard : context.shards) {
    const Table* own = shard.classification.sharding_schema->find(table.name);
    if (own == nullptr) {
      continue;
    }
    if (const std::int64_t count = count_row_changes(*shard.session, *own); count > 0) {
      return fmt::format("{} has counted {} updates and deletes of its rows", shard.name(), count);
    }
    if (&shard != &context.origin() &&
        has_divergent_copies(*context.origin().session, *shard.session, table)) {
      return fmt::format("its rows on {} differ from those on {}", shard.name(),
                         context.origin().name());
    }
  }
  return {};
}

// Such an action would make the parent's deletion or update fail.
void check_referential_actions(const ShardingSchema& sharding_schema, const Table& table,
                               Findings& findings) {
  const auto changes_rows = [](ReferentialAction action) {
    return action != ReferentialAction::no_action && action != ReferentialAction::restrict;
  };
  for (const ForeignKey& key : table.foreign_keys) {
    const ClassifiedTable* target = sharding_schema.find(key.target);
    if (target != nullptr && target->role != TableRole::copy_referenced &&
        changes_rows(key.on_delete)) {
      findings.error("referential-action", table.name.display(),
                     fmt::format("is copy_referenced, so its rows cannot change, but a deletion "
                                 "from {} changes them through the foreign key {}",
                                 key.target.display(), format_display_name(key.name)),
                     fmt::format("list {} as reference under tables:, or under accept.immutable if "
                                 "the application deletes no such row",
                                 format_yaml_scalar(table.name.display())));
    }
  }
}

void check_immutable_rows(const CheckContext& context, Findings& findings) {
  if (context.phase == CheckPhase::move) {
    return;
  }
  for (const ClassifiedTable* table : find_unfenced_tables(
           *context.origin().session, *context.sharding_schema, true, FenceKind::immutable_rows)) {
    if (is_accepted(context.config.accept.immutable, table->name, table->name.name)) {
      continue;
    }
    check_referential_actions(*context.sharding_schema, *table, findings);
    if (const std::string evidence = find_evidence_of_changes(context, *table); !evidence.empty()) {
      findings.error(table->name.display(),
                     fmt::format("is copy_referenced, so UPDATE and DELETE fail once a tenant has "
                                 "begun to move, but {}",
                                 evidence),
                     fmt::format("list {} as reference under tables:, or under accept.immutable if "
                                 "the application never changes its rows",
                                 format_yaml_scalar(table->name.display())));
    }
  }
}

const RegisterCheck kImmutableRows("immutable-rows", check_immutable_rows);

}  // namespace
}  // namespace pgreshard
