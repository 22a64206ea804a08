#include "copier/fingerprints/schema_catch_up.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "copier/backfill/row_transfer.hpp"
#include "copier/decode/stream.hpp"
#include "copier/sql/new_label_columns.hpp"
#include "core/postgres/connection/transaction.hpp"
#include "core/postgres/cursor.hpp"
#include "core/util/sql_text.hpp"
#include "core/util/system/failpoint.hpp"

namespace pgreshard {

std::string SchemaCatchUp::run(StreamFingerprint present) {
  const ShardingSchema& sharding_schema = scope.sharding_schema();
  const StreamFingerprint& stored = state.fingerprint.value();
  FingerprintDifference difference = compare_fingerprints(stored, present);
  if (!difference.is_empty() && update_publications(sync_points.source(), stream_config.publication,
                                                    sharding_schema.with_role(TableRole::tenant))) {
    present = sync_points.monitor_tables(sharding_schema, stream_config.publication);
    if (present.source.publications != stored.source.publications) {
      throw RestartRequired("the publication has changed");
    }
    difference = compare_fingerprints(stored, present);
  }
  backfill.plan(true);
  if (difference.is_empty() && present.source.types == stored.source.types &&
      present.destination.types == stored.destination.types) {
    return {};
  }
  for (const ClassifiedTable* table : sharding_schema.with_role(TableRole::tenant)) {
    const auto changes = difference.partition_changes.find(table->name.quoted());
    if (changes != difference.partition_changes.end() &&
        !mark_partition_rows(*table, changes->second)) {
      difference.changed_tables.insert(changes->first);
    }
  }
  const std::set<std::string> tables_with_new_labels = find_tables_with_new_labels(difference);
  add_owned_tables(difference.changed_tables);
  extend_replay_exceptions(difference, tables_with_new_labels, present);
  hit_failpoint("schema-change-examined");

  const MoveId move = stream_config.token.move;
  std::string statements = build_store_fingerprint_sql(move, present);
  for (const std::string& name : difference.changed_tables) {
    // The table may have another key now.
    statements += build_delete_stale_keys_sql(move, name) + build_finish_repair_sql(move, name);
    if (const auto table = state.tables.find(name);
        table != state.tables.end() && !table->second.copied.empty()) {
      spdlog::warn("table {} has changed, so it will be compared and repaired [repair.required]",
                   name);
      statements += build_request_repair_sql(move, name, {});
    }
  }
  return statements;
}

bool SchemaCatchUp::mark_partition_rows(const ClassifiedTable& table,
                                        const PartitionChanges& changes) {
  const auto has_rows = [&](Session& shard, const LeafFingerprint& leaf) {
    return !shard.run(build_leaf_query(table, leaf) + " LIMIT 1").empty();
  };
  for (const LeafFingerprint& leaf : changes.dropped_only_on_destination) {
    if (has_rows(sync_points.source(), leaf)) {
      throw RestartRequired(
          fmt::format("partition {} was dropped on {}, but has rows on {}; drop it there too, or "
                      "create it again",
                      QualifiedName{leaf.schema, leaf.name}.display(),
                      sync_points.destination().name(), sync_points.source().name()));
    }
  }
  if (std::ranges::any_of(changes.new_on_destination, [&](const LeafFingerprint& leaf) {
        return has_rows(sync_points.destination(), leaf);
      })) {
    return false;
  }
  const auto mark_rows = [&](Session& shard, const std::vector<LeafFingerprint>& leaves) {
    for (const LeafFingerprint& leaf : leaves) {
      const Transaction reading(shard);
      for_each_batch(shard, build_leaf_query(table, leaf),
                     [&](const Keys& keys) { add_stale_keys(table, keys); });
    }
  };
  if (!state.of(table).copied.empty()) {
    mark_rows(sync_points.source(), changes.stale_on_source);
    mark_rows(sync_points.destination(), changes.stale_on_destination);
  }
  return true;
}

std::set<std::string> SchemaCatchUp::find_tables_with_new_labels(
    FingerprintDifference& difference) const {
  std::set<std::string> tables;
  if (difference.new_source_types.empty()) {
    return tables;
  }
  std::map<std::int64_t, std::vector<std::string>> columns_by_table;
  for (const Row& row : sync_points.source().query(std::string(sql::new_label_columns),
                                                   {format_array(difference.new_source_types)})) {
    columns_by_table[row.integer(0)].push_back(row.text(1));
  }
  for (const ClassifiedTable* table : scope.sharding_schema().with_role(TableRole::tenant)) {
    for (const std::string& column : columns_by_table[table->oid]) {
      tables.insert(table->name.quoted());
      if (std::ranges::contains(get_identity_columns(*table), column)) {
        difference.changed_tables.insert(table->name.quoted());
      }
    }
  }
  return tables;
}

// A parent precedes its children, so one pass finds all descendants.
void SchemaCatchUp::add_owned_tables(std::set<std::string>& tables) const {
  const ShardingSchema& sharding_schema = scope.sharding_schema();
  for (const ClassifiedTable* table : sharding_schema.with_role(TableRole::tenant)) {
    if (std::ranges::any_of(scope.paths(*table), [&](const OwnerPath& path) {
          return tables.contains(sharding_schema.tables[path.parent].name.quoted());
        })) {
      tables.insert(table->name.quoted());
    }
  }
}

void SchemaCatchUp::extend_replay_exceptions(const FingerprintDifference& difference,
                                             const std::set<std::string>& tables_with_new_labels,
                                             StreamFingerprint& present) const {
  const StreamFingerprint& stored = state.fingerprint.value();
  const auto has_passed = [&](const auto& entry) {
    return entry.second <= state.stream.value().position.get_first_missing_lsn().value;
  };
  present.skipped_until = stored.skipped_until;
  present.refetched_until = stored.refetched_until;
  std::erase_if(present.skipped_until, has_passed);
  std::erase_if(present.refetched_until, has_passed);

  Session& source = sync_points.source();
  const Lsn now = Lsn::parse(source.run("SELECT pg_current_wal_insert_lsn()").front().view(0));
  for (const std::uint32_t oid : difference.removed_source_relations) {
    present.skipped_until[oid] = now.value;
  }
  for (const auto& [name, table] : present.source.tables) {
    if (difference.changed_tables.contains(name)) {
      present.skipped_until[table.oid] = now.value;
    } else if (difference.partition_changes.contains(name) ||
               tables_with_new_labels.contains(name)) {
      present.refetched_until[name] = now.value;
    }
  }
  // The repair and the backfill must see every transaction that replay will discard.
  if (!difference.changed_tables.empty()) {
    wait_until_past_is_visible(source);
  }
}

std::string SchemaCatchUp::build_leaf_query(const ClassifiedTable& table,
                                            const LeafFingerprint& leaf) const {
  return build_select_sql(Table{.name = {leaf.schema, leaf.name}, .columns = table.columns},
                          get_identity_columns(table), scope.selects(table, "t"));
}

}  // namespace pgreshard
