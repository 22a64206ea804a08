#include "planner/split/split_draft.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/ownership/classification/owner_paths.hpp"
#include "core/ownership/classification/split_schema.hpp"
#include "core/ownership/schema_reader.hpp"
#include "core/util/spelling.hpp"
#include "core/util/sql_text.hpp"
#include "planner/cross_tenant_references.hpp"
#include "planner/per_shard_constraints.hpp"

namespace pgreshard {
namespace {

std::pair<const ClassifiedTable*, const Column*> find_split_key(
    const ShardingSchema& sharding_schema, const std::string& by) {
  const std::vector<std::string> name = parse_sql_name(by).value_or(std::vector<std::string>());
  if (name.size() < 2 || name.size() > 3) {
    throw UsageError(fmt::format("--by takes TABLE.COLUMN, as in SQL, not \"{}\"", by));
  }
  const std::vector<Table> tables(sharding_schema.tables.begin(), sharding_schema.tables.end());
  const Table* found =
      resolve_table(tables, {name.size() == 3 ? name[0] : "", name[name.size() - 2]});
  if (found == nullptr || found->find_column(name.back()) == nullptr) {
    std::vector<std::string> known;
    for (const Table& table : tables) {
      for (const Column& column : table.columns) {
        known.push_back(table.name.display() + "." + format_display_name(column.name));
      }
    }
    throw UsageError(fmt::format("--by: there is no column {}; did you mean {}?", by,
                                 find_nearest_name(by, known)));
  }
  const ClassifiedTable* table = sharding_schema.find(found->name);
  return {table, &table->column(name.back())};
}

void require_fit_key(const ClassifiedTable& table, const Column& key) {
  const auto refuse = [&](const std::string& cause, const std::string& remedy) {
    throw PreconditionError(Problem{"split.invalid-key",
                                    table.name.display() + "." + format_display_name(key.name),
                                    cause, remedy});
  };
  if (table.role != TableRole::tenant || !table.paths.empty()) {
    refuse("is in a table that has no tenant column",
           "split by a table that has one; the tables that it owns follow it");
  }
  if (key.name == table.tenant_column) {
    refuse("is the same in all of the tenant's rows", "split by another column");
  }
  if (key.generated || get_tenant_type(key).empty()) {
    refuse("is generated, or its equal values can be written in different ways",
           "split by an integer, uuid or text column with a deterministic collation");
  }
}

// The column that holds the split's key in this table; empty if none does.
std::string get_bucket_key_column(const ClassifiedTable& table, const TenantId& tenant) {
  const auto found = std::ranges::find(table.bucketings, tenant, &Bucketing::tenant);
  return found == table.bucketings.end() ? "" : found->key_column;
}

// The column of the foreign key that is paired with this one of its target; empty if none is.
std::string find_paired_column(const ForeignKey& key, const std::string& target_column) {
  const auto found = std::ranges::find(key.target_columns, target_column);
  return found == key.target_columns.end()
             ? ""
             : key.columns[static_cast<std::size_t>(found - key.target_columns.begin())];
}

// A key of its own is better than a join, which every write would pay for.
std::optional<BucketRule> find_child_bucket_rule(const ShardingSchema& sharding_schema,
                                                 const ClassifiedTable& table,
                                                 const TenantId& tenant) {
  std::optional<BucketRule> rule;
  for (const ForeignKey& key : table.foreign_keys) {
    const ClassifiedTable* parent = sharding_schema.find(key.target);
    if (parent == nullptr || !is_bucketed(sharding_schema, *parent, tenant) || !key.validated ||
        !are_all_not_null(table, key.columns) ||
        std::ranges::any_of(key.columns,
                            [&](const auto& name) { return table.column(name).generated; })) {
      continue;
    }
    const std::string parent_key = get_bucket_key_column(*parent, tenant);
    if (const std::string own = find_paired_column(key, parent_key);
        !own.empty() &&
        get_tenant_type(table.column(own)) == get_tenant_type(parent->column(parent_key))) {
      return BucketRule{table.name, {own}};
    }
    if (!rule && !key.has_period) {
      rule = {table.name, key.columns, key.target, key.target_columns};
    }
  }
  return rule;
}

std::vector<OwnerPath> get_bucket_paths(const ClassifiedTable& table, const TenantId& tenant) {
  const auto found = std::ranges::find(table.bucketings, tenant, &Bucketing::tenant);
  return found != table.bucketings.end() && found->path ? std::vector{*found->path} : table.paths;
}

// Whether both ends of a foreign key to a bucketed table are sure to be in one bucket.
bool stays_within_bucket(const ShardingSchema& sharding_schema, const ClassifiedTable& table,
                         const ForeignKey& key, const TenantId& tenant) {
  const ClassifiedTable& target = *sharding_schema.find(key.target);
  const std::string own_key = get_bucket_key_column(table, tenant);
  const auto is_owned_by = [&](const ClassifiedTable& child, const ClassifiedTable& parent,
                               bool forwards) {
    return std::ranges::any_of(get_bucket_paths(child, tenant), [&](const OwnerPath& path) {
      return path.parent == sharding_schema.index_of(parent) && path.condition.empty() &&
             (forwards ? is_same_join(key, path.columns, path.parent_columns)
                       : is_same_join(key, path.parent_columns, path.columns));
    });
  };
  if (key.has_period && find_paired_column(key, get_bucket_key_column(target, tenant)).empty()) {
    return false;  // the row's several targets can be in different buckets
  }
  return (!own_key.empty() &&
          find_paired_column(key, get_bucket_key_column(target, tenant)) == own_key) ||
         is_owned_by(table, target, true) || is_owned_by(target, table, false);
}

// Two rows that agree in the index's columns are in one bucket, or can never agree.
bool holds_over_buckets(const ShardingSchema& sharding_schema, const ClassifiedTable& table,
                        const Index& index, const TenantId& tenant,
                        const std::set<std::string>& spaced) {
  const bool is_whole_key =
      index.primary &&
      std::ssize(index.columns) - std::ranges::count(index.columns, table.tenant_column) == 1;
  const auto pins_or_never_repeats = [&](const std::string& name) {
    if (name.empty()) {
      return false;
    }
    // A UUID that the application brings may be there to catch a repeated request, or may name
    // something that has many rows.
    const Column& column = table.column(name);
    const bool own_uuid = column.base_type == "uuid" && !is_in_foreign_key(table, name) &&
                          name != table.tenant_column &&
                          (is_whole_key || !column.default_expression.empty());
    return own_uuid || name == get_bucket_key_column(table, tenant) ||
           spaced.contains(table.name.display() + "." + format_display_name(name));
  };
  const auto pins_parent = [&](const OwnerPath& path) {
    return contains_all(index.columns, path.columns) &&
           is_unique(sharding_schema.tables[path.parent], path.parent_columns);
  };
  return std::ranges::any_of(index.columns, pins_or_never_repeats) ||
         std::ranges::any_of(get_bucket_paths(table, tenant), pins_parent);
}

}  // namespace

Split draft_split(const ShardingSchema& sharding_schema, const TenantId& tenant,
                  const std::string& by, int buckets) {
  const auto [by_table, key] = find_split_key(sharding_schema, by);
  require_fit_key(*by_table, *key);
  Split split{tenant, buckets, get_tenant_type(*key), {{by_table->name, {key->name}}}};
  const Classification whole{std::make_shared<ShardingSchema>(sharding_schema)};
  for (std::size_t known = 0; known < split.rules.size();) {
    known = split.rules.size();
    const std::shared_ptr<const ShardingSchema> so_far =
        apply_splits(whole, {split}).sharding_schema;
    for (const ClassifiedTable* table : so_far->with_role(TableRole::tenant)) {
      if (table->paths.empty() && table->bucketings.empty()) {
        if (const std::optional<BucketRule> rule =
                find_child_bucket_rule(*so_far, *table, tenant)) {
          split.rules.push_back(*rule);
        }
      }
    }
  }
  return split;
}

Problems find_broken_constraints(Session& shard, const Config& config,
                                 const ShardingSchema& sharding_schema, const Split& split) {
  const std::set<std::string> spaced =
      find_spaced_columns(shard, sharding_schema, config.sequences);
  Problems problems;
  for (const ClassifiedTable& table : sharding_schema.tables) {
    const auto object = [&](const std::string& name) {
      return fmt::format("{} of {}", format_display_name(name), table.name.display());
    };
    for (const ForeignKey& key : table.foreign_keys) {
      const ClassifiedTable* target = sharding_schema.find(key.target);
      if (target != nullptr && is_bucketed(sharding_schema, *target, split.tenant) &&
          !stays_within_bucket(sharding_schema, table, key, split.tenant)) {
        problems.push_back(
            {"split-foreign-key", object(key.name),
             fmt::format("can point at a row of {} that a split by {} puts on another shard",
                         key.target.display(), split.by()),
             "split by another column, or drop the foreign key"});
      }
    }
    for (const Index& index : table.indexes) {
      if ((index.unique || index.exclusion) && is_bucketed(sharding_schema, table, split.tenant) &&
          !holds_over_buckets(sharding_schema, table, index, split.tenant, spaced)) {
        problems.push_back(
            {"split-unique", object(index.name),
             fmt::format("would hold on each shard only, since a split by {} can put "
                         "equal values in two buckets",
                         split.by()),
             "add the key to it, split by one of its columns, or drop it"});
      }
    }
  }
  return problems;
}

Problems check_split(Session& shard, const Config& config, const Split& split) {
  const Scope scope(read_schema_with_split(shard, config, split), list_parts(split));
  Problems problems = find_broken_constraints(shard, config, scope.sharding_schema(), split);
  if (find_cross_tenant_references(shard, scope).within_scope) {
    problems.push_back(
        {"split.several-owners", describe(Tenants{split.tenant}),
         fmt::format("has rows with several owners, which a split by {} puts in different buckets",
                     split.by()),
         "split by another column, or give each such row one owner"});
  }
  const BucketRule& by = split.rules.front();
  const ClassifiedTable& table = *scope.sharding_schema().find(by.table);
  if (!table.column(by.columns.front()).default_expression.empty() ||
      find_spaced_columns(shard, scope.sharding_schema(), config.sequences).contains(split.by())) {
    problems.push_back(
        {"split.generated-key", split.by(),
         "is filled by the database, but a row can be written only on the shard of its key",
         "have the application choose the key first, or split by another column",
         Problem::Severity::warning});
  }
  return problems;
}

std::map<TenantId, std::int64_t> count_bucket_rows(Session& shard, const Scope& scope) {
  std::map<TenantId, std::int64_t> counts;
  for (const ClassifiedTable& table : scope.sharding_schema().tables) {
    if (!is_bucketed(scope.sharding_schema(), table)) {
      continue;
    }
    for (const Row row :
         shard.run(fmt::format("SELECT {}, count(*) FROM {} t WHERE {} GROUP BY 1",
                               build_part_expression(scope.sharding_schema(), table, "t"),
                               table.relation(), scope.selects(table, "t")))) {
      counts[{row.text(0)}] += row.integer(1);
    }
  }
  return counts;
}

std::shared_ptr<const ShardingSchema> read_schema_with_split(Session& shard, const Config& config,
                                                             const Split& split) {
  Splits splits = read_splits(shard);
  if (find_split(splits, split.tenant) == nullptr) {
    splits.push_back(split);
  }
  return read_sharding_schema(shard, config, splits);
}

}  // namespace pgreshard
