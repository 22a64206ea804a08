#include "core/ownership/classification/split_schema.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/ownership/scope.hpp"

namespace pgreshard {
namespace {

bool has_tenant_columns(const ClassifiedTable* table, const std::vector<std::string>& columns) {
  return table != nullptr && table->role == TableRole::tenant &&
         std::ranges::all_of(columns, [&](const std::string& column) {
           return table->find_column(column) != nullptr;
         });
}

bool add_bucketing(ShardingSchema& sharding_schema, const Split& split, const BucketRule& rule) {
  const ClassifiedTable* table = sharding_schema.find(rule.table);
  const ClassifiedTable* parent = rule.parent ? sharding_schema.find(*rule.parent) : nullptr;
  if (!has_tenant_columns(table, rule.columns) || !table->paths.empty() ||
      (rule.parent && !has_tenant_columns(parent, rule.parent_columns))) {
    return false;
  }
  Bucketing bucketing{split.tenant, split.buckets};
  if (parent != nullptr) {
    bucketing.path = {sharding_schema.index_of(*parent), rule.columns, rule.parent_columns, "",
                      true};
  } else {
    bucketing.key_column = rule.columns.front();
  }
  sharding_schema.tables[sharding_schema.index_of(*table)].bucketings.push_back(
      std::move(bucketing));
  return true;
}

std::vector<OwnerPath*> list_all_paths(ClassifiedTable& table) {
  std::vector<OwnerPath*> paths;
  for (OwnerPath& path : table.paths) {
    paths.push_back(&path);
  }
  for (Bucketing& bucketing : table.bucketings) {
    if (bucketing.path) {
      paths.push_back(&*bucketing.path);
    }
  }
  return paths;
}

// Orders each table after the parents that its bucket rules name. Returns false if they form a
// cycle.
bool put_parents_first(ShardingSchema& sharding_schema) {
  std::vector<std::optional<std::size_t>> places(sharding_schema.tables.size());
  std::vector<ClassifiedTable> ordered;
  for (bool placed_any = true; placed_any;) {
    placed_any = false;
    for (std::size_t i = 0; i < places.size(); ++i) {
      const auto is_placed = [&](const OwnerPath* path) {
        return places[path->parent].has_value();
      };
      if (!places[i] && std::ranges::all_of(list_all_paths(sharding_schema.tables[i]), is_placed)) {
        places[i] = ordered.size();
        ordered.push_back(std::move(sharding_schema.tables[i]));
        placed_any = true;
      }
    }
  }
  for (ClassifiedTable& table : ordered) {
    for (OwnerPath* path : list_all_paths(table)) {
      path->parent = places[path->parent].value();
    }
  }
  sharding_schema.tables = std::move(ordered);
  return sharding_schema.tables.size() == places.size();
}

// Marks what the table's rows reference or are owned by, and so on, unless it is in the buckets
// too.
void mark_replicated_parents(ShardingSchema& sharding_schema, const ClassifiedTable& table,
                             const TenantId& tenant) {
  std::vector<const ClassifiedTable*> parents;
  for (const ForeignKey& key : table.foreign_keys) {
    parents.push_back(sharding_schema.find(key.target));
  }
  if (!is_bucketed(sharding_schema, table, tenant)) {
    for (const OwnerPath& path : table.paths) {
      parents.push_back(&sharding_schema.tables[path.parent]);
    }
  }
  for (const ClassifiedTable* parent : parents) {
    if (has_tenant_columns(parent, {}) && !is_bucketed(sharding_schema, *parent, tenant) &&
        !std::ranges::contains(parent->replicated_for, tenant)) {
      sharding_schema.tables[sharding_schema.index_of(*parent)].replicated_for.push_back(tenant);
      mark_replicated_parents(sharding_schema, *parent, tenant);
    }
  }
}

}  // namespace

Classification apply_splits(Classification classification, const Splits& splits) {
  if (splits.empty()) {
    return classification;
  }
  ShardingSchema sharding_schema = *classification.sharding_schema;
  sharding_schema.splits = splits;
  for (const Split& split : splits) {
    for (const BucketRule& rule : split.rules) {
      if (!add_bucketing(sharding_schema, split, rule)) {
        classification.problems.push_back(
            {"split.missing-rule-target", describe(Tenants{split.tenant}),
             fmt::format("finds the bucket of its rows of {} by ({}), but that table, a column "
                         "or its rule in the configuration has changed",
                         rule.table.display(), format_column_list(rule.columns)),
             "undo the change, and bring the tenant together with `pgreshard move` before making "
             "it again"});
      }
    }
  }
  if (!put_parents_first(sharding_schema)) {
    classification.problems.push_back({"split.cycle", "the split tenants",
                                       "have tables that would follow each other in a circle",
                                       "split them all by the same table"});
    return classification;
  }
  for (const Split& split : splits) {
    for (const ClassifiedTable& table : sharding_schema.tables) {
      if (is_bucketed(sharding_schema, table, split.tenant)) {
        mark_replicated_parents(sharding_schema, table, split.tenant);
      }
    }
  }
  classification.sharding_schema = std::make_shared<ShardingSchema>(std::move(sharding_schema));
  return classification;
}

}  // namespace pgreshard
