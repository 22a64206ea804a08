#include "planner/per_shard_constraints.hpp"

#include <algorithm>
#include <set>

#include "core/ownership/classification/owner_paths.hpp"
#include "core/sequences/sequence_plan.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

// Two rows that agree in these columns belong to one tenant, and so meet on one shard.
bool determines_tenant(const ShardingSchema& sharding_schema, const ClassifiedTable& table,
                       const Index& index) {
  const auto holds = [&](const std::vector<std::string>& columns) {
    return contains_all(index.columns, columns);
  };
  const bool holds_owner =
      table.paths.empty()
          ? !table.tenant_column.empty() && holds({table.tenant_column})
          : std::ranges::any_of(table.paths, [&](const OwnerPath& path) {
              return holds(path.columns) &&
                     is_unique(sharding_schema.tables[path.parent], path.parent_columns) &&
                     // A row that is owned by the one that references it brings its own key.
                     (path.enforced || path.columns != table.key);
            });
  return holds_owner || std::ranges::any_of(table.foreign_keys, [&](const auto& key) {
           const ClassifiedTable* target =
               holds(key.columns) ? sharding_schema.find(key.target) : nullptr;
           return key.enforced && target != nullptr && target->role == TableRole::tenant;
         });
}

// A UUID that references a global row repeats wherever that row is used.
bool is_own_uuid(const Table& table, const std::string& column) {
  return table.column(column).base_type == "uuid" && !is_in_foreign_key(table, column);
}

std::set<std::string> list_spaced_columns(const std::vector<MovingSequence>& sequences,
                                          const SequenceConfig& config) {
  std::set<std::string> spaced;
  for (const SequencePlan& plan : plan_sequences({{"", sequences}}, config.stride)) {
    if (plan.strategy == SequenceStrategy::keep) {
      continue;
    }
    const MovingSequence& sequence = plan.get_first();
    const bool is_reduced = std::ranges::any_of(sequence.readers, &SequenceReader::takes_remainder);
    for (const SequenceColumn& column : sequence.columns) {
      // Code that we cannot see into may map two values to one.
      if (column.kind != SequenceColumn::Kind::computed &&
          (column.kind != SequenceColumn::Kind::owner || !is_reduced)) {
        spaced.insert(column.label);
      }
    }
  }
  return spaced;
}

}  // namespace

std::set<std::string> find_spaced_columns(Session& session, const ShardingSchema& sharding_schema,
                                          const SequenceConfig& config) {
  return list_spaced_columns(read_moving_sequences(session, sharding_schema, config), config);
}

std::vector<PerShardConstraint> find_per_shard_constraints(Session& session,
                                                           const ShardingSchema& sharding_schema,
                                                           const SequenceConfig& config) {
  return find_per_shard_constraints(read_moving_sequences(session, sharding_schema, config),
                                    sharding_schema, config);
}

std::vector<PerShardConstraint> find_per_shard_constraints(
    const std::vector<MovingSequence>& sequences, const ShardingSchema& sharding_schema,
    const SequenceConfig& config) {
  const std::set<std::string> spaced = list_spaced_columns(sequences, config);
  std::vector<PerShardConstraint> constraints;
  for (const ClassifiedTable& table : sharding_schema.tables) {
    if (table.role != TableRole::tenant && table.role != TableRole::copy_referenced) {
      continue;
    }
    const auto never_repeats = [&](const std::string& name) {
      return !name.empty() &&
             (is_own_uuid(table, name) ||
              spaced.contains(table.name.display() + "." + format_display_name(name)));
    };
    for (const Index& index : table.indexes) {
      if ((index.unique || index.exclusion) && !determines_tenant(sharding_schema, table, index) &&
          std::ranges::none_of(index.columns, never_repeats)) {
        constraints.push_back({&table, &index});
      }
    }
  }
  return constraints;
}

}  // namespace pgreshard
