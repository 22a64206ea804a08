#include "cutover/fence/fences.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "cutover/fence/fence_triggers.hpp"
#include "cutover/fence/joined_fence.hpp"
#include "cutover/fence/shared_row_triggers.hpp"
#include "cutover/sql/unused_fence_functions.hpp"

namespace pgreshard {
namespace {

// A transaction changes the triggers of at most this many partitions, except for a row trigger.
constexpr std::size_t kMaxPartitionsPerTransaction = 16;

// The statements that change one table's fence.
struct FenceScripts {
  std::vector<std::string> row_triggers;        // on the root; each recurses to every partition
  std::vector<std::string> statement_triggers;  // each for one relation
};

// A row trigger has to be on the root, or a new partition would accept any tenant's writes, and
// PostgreSQL locks all partitions to create or drop it there. So with many partitions each gets its
// own transaction, which loads their relcache entries, half of the work, before it blocks writes.
SchemaChanges split_into_transactions(SchemaChange change, const std::vector<FencedRelation>& tree,
                                      const FenceScripts& scripts) {
  const auto with_sql = [&](std::string script) {
    change.sql = std::move(script);
    return change;
  };
  if (tree.size() <= kMaxPartitionsPerTransaction) {
    const std::string script = fmt::format("{}{}", fmt::join(scripts.row_triggers, ""),
                                           fmt::join(scripts.statement_triggers, ""));
    return script.empty() ? SchemaChanges{} : SchemaChanges{with_sql(script)};
  }
  if (!scripts.row_triggers.empty()) {
    change.locks += fmt::format("; on its {} partitions at once for each of {} triggers",
                                std::ranges::count(tree, false, &FencedRelation::is_root),
                                scripts.row_triggers.size());
  }
  SchemaChanges changes;
  // These come first: a partition's first trigger also updates its pg_class row.
  for (const auto batch :
       scripts.statement_triggers | std::views::chunk(kMaxPartitionsPerTransaction)) {
    changes.push_back(with_sql(fmt::to_string(fmt::join(batch, ""))));
  }
  for (const std::string& script : scripts.row_triggers) {
    changes.push_back(with_sql(fmt::format(
        "SELECT count(pg_relation_size(relid)) FROM pg_partition_tree({}::oid::regclass);\n{}",
        tree.front().root, script)));
  }
  return changes;
}

const char* describe_fence(FenceKind kind) {
  if (kind == FenceKind::ownership) {
    return "the fence";
  }
  return kind == FenceKind::reference_rows ? "the reference-row fence" : "the immutable-row fence";
}

SchemaChanges build_fence_removal(const std::vector<FencedRelation>& tree, FenceKind kind) {
  const FenceTriggerNames names = get_trigger_names(kind);
  const auto build_drop = [](const std::string& trigger, const FencedRelation& relation) {
    return fmt::format("DROP TRIGGER IF EXISTS {} ON {};\n", trigger, relation.name);
  };
  FenceScripts scripts;
  for (const FencedRelation& relation : tree) {
    if (relation.has_own_row_triggers) {
      for (const std::string& event : names.events) {
        scripts.row_triggers.push_back(build_drop(names.prefix + event, relation));
      }
    }
    if (relation.has_statement_trigger) {
      scripts.statement_triggers.push_back(build_drop(names.statement_trigger, relation));
    }
  }
  return split_into_transactions(
      {fmt::format("remove {} from {}", describe_fence(kind), tree.front().name),
       "ACCESS EXCLUSIVE on the table, for a moment"},
      tree, scripts);
}

// A partition's statement trigger depends on the table's role, but not on its ownership rule.
bool has_current_statement_trigger(const FencedRelation& partition, const std::string& signature) {
  return !partition.statement_signature.empty() &&
         (partition.statement_signature == kReferenceSignature) ==
             (signature == kReferenceSignature);
}

FenceScripts build_missing_triggers(const Fence& fence, const std::vector<FencedRelation>& tree,
                                    bool is_unfenced) {
  FenceScripts scripts;
  if (is_unfenced) {
    scripts = {build_row_triggers(fence),
               {build_statement_trigger(fence, fence.table.name.quoted())}};
  }
  for (const FencedRelation& relation : tree) {
    if (!relation.is_root && !has_current_statement_trigger(relation, fence.signature)) {
      scripts.statement_triggers.push_back(build_statement_trigger(fence, relation.name));
    }
  }
  return scripts;
}

struct FenceChanges {
  SchemaChanges additions;
  SchemaChanges removals;
};

FenceChanges plan_changes_of_kind(Session& shard, const ShardingSchema& sharding_schema,
                                  bool is_home, FenceKind kind, const std::string& search_path,
                                  const std::set<std::uint32_t>* only_tables = nullptr) {
  std::map<std::uint32_t, std::vector<FencedRelation>> trees;
  for (FencedRelation& relation : read_fenced_relations(shard, kind)) {
    trees[relation.root].push_back(std::move(relation));
  }
  const std::vector<const ClassifiedTable*> unfenced =
      find_unfenced_tables(shard, sharding_schema, is_home, kind);
  FenceChanges changes;
  for (const ClassifiedTable& table : sharding_schema.tables) {
    const Fence fence{sharding_schema, table, kind,
                      compute_fence_signature(sharding_schema, table, is_home, kind)};
    if (fence.signature.empty() || (only_tables != nullptr && !only_tables->contains(table.oid))) {
      continue;
    }
    const std::string description =
        fmt::format("add {} to {}", describe_fence(kind), table.name.display());
    const std::string locks = "SHARE ROW EXCLUSIVE on the table, for a moment";
    if (fence.has_joined_function()) {
      std::string function = build_joined_fence_function(
          shard, sharding_schema, table, kind, fence.get_joined_function_name(), search_path);
      if (!function.empty()) {
        changes.additions.push_back({description, locks, std::move(function)});
      }
    }
    const bool is_unfenced = std::binary_search(unfenced.begin(), unfenced.end(), &table);
    changes.additions.append_range(
        split_into_transactions({description, locks}, trees[table.oid],
                                build_missing_triggers(fence, trees[table.oid], is_unfenced)));
    trees.erase(table.oid);
  }
  for (const auto& [root, tree] : trees) {
    changes.removals.append_range(build_fence_removal(tree, kind));
  }
  return changes;
}

}  // namespace

SchemaChanges plan_fence_changes(Session& shard, const ShardingSchema& sharding_schema,
                                 bool is_home) {
  const std::string search_path = read_fence_search_path(shard);
  SchemaChanges changes;
  SchemaChanges removals;
  for (const FenceKind kind : kFenceKinds) {
    const FenceChanges of_kind =
        plan_changes_of_kind(shard, sharding_schema, is_home, kind, search_path);
    changes.append_range(of_kind.additions);
    removals.append_range(of_kind.removals);
  }
  changes.append_range(plan_shared_row_triggers(shard, sharding_schema, is_home));
  // A table whose rule changes gets its new fence before it loses the old one.
  changes.append_range(removals);
  return changes;
}

SchemaChanges plan_fence_additions(Session& shard, const ShardingSchema& sharding_schema,
                                   bool is_home, const std::set<std::uint32_t>& tables) {
  const std::string search_path = read_fence_search_path(shard);
  SchemaChanges changes;
  for (const FenceKind kind : kFenceKinds) {
    changes.append_range(
        plan_changes_of_kind(shard, sharding_schema, is_home, kind, search_path, &tables)
            .additions);
  }
  return changes;
}

void enforce_immutable_rows(Session& home) {
  home.run("SELECT setval('pgreshard.first_move', 1)");
}

bool are_immutable_rows_enforced(Session& home) {
  return !home.run("SELECT pg_sequence_last_value(to_regclass('pgreshard.first_move'))")
              .front()
              .is_null(0);
}

void drop_unused_fence_functions(Session& shard) {
  for (const Row row : shard.run(std::string(sql::unused_fence_functions))) {
    shard.run(row.text(0));
  }
}

}  // namespace pgreshard
