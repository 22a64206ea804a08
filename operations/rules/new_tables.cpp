#include "operations/rules/new_tables.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "core/ownership/fence_state.hpp"
#include "cutover/fence/fences.hpp"
#include "mover/monitors/replica_identities.hpp"

namespace pgreshard {
namespace {

std::set<std::string> describe_structure(const Table& table) {
  std::set<std::string> parts;
  for (const Column& column : table.columns) {
    parts.insert(fmt::format("{} {} {}", column.name, column.type, column.not_null));
  }
  for (const ForeignKey& key : table.foreign_keys) {
    parts.insert(format_column_list(key.columns) + key.target.quoted());
  }
  return parts;
}

// A disabled fence counts as present: somebody has disabled it on purpose.
std::set<std::uint32_t> find_fenced_trees(Session& shard) {
  std::set<std::uint32_t> roots;
  for (const FencedRelation& relation : read_fenced_relations(shard, FenceKind::ownership)) {
    if (relation.has_own_row_triggers) {
      roots.insert(relation.root);
    }
  }
  return roots;
}

// A parent's fence depends on whether it owns other rows, so it changes with its first child's.
std::set<std::uint32_t> select_tables_to_fence(ConnectedShard& shard, bool is_home,
                                               const std::set<QualifiedName>& uniform_tables) {
  const ShardingSchema& sharding_schema = *shard.sharding_schema;
  const std::set<std::uint32_t> fenced = find_fenced_trees(shard.session);
  const auto outdated = find_unfenced_tables(shard.session, sharding_schema, is_home);
  std::set<std::uint32_t> selected;
  std::set<std::uint32_t> new_tables_and_parents;
  for (const ClassifiedTable& table : sharding_schema.tables | std::views::reverse) {
    if (table.role != TableRole::tenant || !uniform_tables.contains(table.name)) {
      continue;
    }
    const bool is_new = !fenced.contains(table.oid) && !sharding_schema.has_reference_rows(table);
    if (is_new || new_tables_and_parents.contains(table.oid)) {
      selected.insert(table.oid);
      for (const OwnerPath& path : table.paths) {
        new_tables_and_parents.insert(sharding_schema.tables[path.parent].oid);
      }
    } else if (table.partitioned && !std::ranges::contains(outdated, &table)) {
      selected.insert(table.oid);
    }
  }
  return selected;
}

}  // namespace

std::set<QualifiedName> find_uniform_tables(const std::vector<Catalog>& catalogs) {
  std::map<std::pair<QualifiedName, std::set<std::string>>, std::size_t> shard_counts;
  std::set<QualifiedName> uniform_tables;
  for (const Catalog& catalog : catalogs) {
    for (const Table& table : catalog.tables) {
      if (++shard_counts[{table.name, describe_structure(table)}] == catalogs.size()) {
        uniform_tables.insert(table.name);
      }
    }
  }
  return uniform_tables;
}

void install_new_tables(const Config& config, Directory& directory, ConnectedShards& shards,
                        const std::set<QualifiedName>& uniform_tables, Steps& steps) {
  if (std::ranges::contains(shards, nullptr, &ConnectedShard::sharding_schema)) {
    return;
  }
  for (ConnectedShard& shard : shards) {
    const bool is_home = &shard == &shards.front();
    const std::set<std::uint32_t> selected = select_tables_to_fence(shard, is_home, uniform_tables);
    ShardingSchema selected_schema = *shard.sharding_schema;
    std::erase_if(selected_schema.tables,
                  [&](const ClassifiedTable& table) { return !selected.contains(table.oid); });
    steps.apply(shard.session, plan_identity_changes(shard.session, selected_schema));
    steps.apply(shard.session,
                plan_fence_additions(shard.session, *shard.sharding_schema, is_home, selected));
  }
  install_sequences(
      config, directory, get_sequence_shards(shards), steps, [&](const SequencePlan& plan) {
        return plan.copies.size() == shards.size() &&
               std::ranges::any_of(plan.copies,
                                   [](const SequenceCopy& copy) { return !copy.state.record; });
      });
}

}  // namespace pgreshard
