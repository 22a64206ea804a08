#include "core/ownership/scope.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/ownership/references.hpp"
#include "core/util/hash.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

// Depends only on the parent's name, so that another table's creation changes no fence's signature.
std::string make_parent_alias(const ShardingSchema& sharding_schema, const OwnerPath& path) {
  return fmt::format("owner_{:x}",
                     compute_crc64(sharding_schema.tables.at(path.parent).name.quoted()));
}

std::string build_path_join(const ShardingSchema& sharding_schema, const OwnerPath& path,
                            std::string_view alias) {
  const ClassifiedTable& parent = sharding_schema.tables.at(path.parent);
  return fmt::format("FROM {} {} WHERE {}", parent.relation(),
                     make_parent_alias(sharding_schema, path),
                     build_foreign_key_join(get_join(sharding_schema, path), parent, alias,
                                            make_parent_alias(sharding_schema, path)));
}

std::string build_path_condition(const OwnerPath& path) {
  // The line break ends a trailing SQL comment.
  return path.condition.empty() ? "true" : fmt::format("({}\n)", path.condition);
}

std::string build_tenant_column_expression(const ShardingSchema& sharding_schema,
                                           const ClassifiedTable& table, std::string_view alias) {
  return fmt::format("{}::{}", format_column_list({table.tenant_column}, alias),
                     sharding_schema.tenant_type);
}

std::string build_tenant_test(const ShardingSchema& sharding_schema, const Tenants& tenants) {
  return tenants.size() == 1
             ? fmt::format("= {}::{}", quote_literal(tenants[0].text), sharding_schema.tenant_type)
             : fmt::format("= ANY ({}::{}[])", quote_literal(format_array(to_strings(tenants))),
                           sharding_schema.tenant_type);
}

using Namer = std::string (*)(const ShardingSchema&, const ClassifiedTable&,
                              std::string_view alias);

std::string build_parent_owner_query(const ShardingSchema& sharding_schema, const OwnerPath& path,
                                     std::string_view alias, Namer name) {
  // ORDER BY puts a parent with an owner first, and makes the choice among several repeatable.
  return fmt::format("(SELECT {} {} ORDER BY 1 LIMIT 1)",
                     name(sharding_schema, sharding_schema.tables.at(path.parent),
                          make_parent_alias(sharding_schema, path)),
                     build_path_join(sharding_schema, path, alias));
}

std::string build_owner_by_paths(const ShardingSchema& sharding_schema,
                                 const ClassifiedTable& table, std::string_view alias, Namer name) {
  std::vector<std::string> candidates;
  for (const OwnerPath& path : table.paths) {
    candidates.push_back(fmt::format("CASE WHEN {} THEN {} END", build_path_condition(path),
                                     build_parent_owner_query(sharding_schema, path, alias, name)));
  }
  return fmt::format("COALESCE({})", join_with_commas(candidates));
}

std::string build_owner_names_query(const ShardingSchema& sharding_schema,
                                    const ClassifiedTable& table, std::string_view alias,
                                    std::string_view row_lock, Namer name) {
  if (table.paths.empty()) {
    return fmt::format("SELECT {0} AS pgreshard_tenant WHERE {0} IS NOT NULL",
                       name(sharding_schema, table, alias));
  }
  std::vector<std::string> branches;
  for (const OwnerPath& path : table.paths) {
    // The condition is placed outside the parent's scope, so that its unqualified names resolve to
    // the child.
    branches.push_back(fmt::format(
        "SELECT pgreshard_tenant FROM (SELECT above.pgreshard_tenant FROM (SELECT * {} {}) {}, "
        "LATERAL ({}) above) owners WHERE {}",
        build_path_join(sharding_schema, path, alias), row_lock,
        make_parent_alias(sharding_schema, path),
        build_owner_names_query(sharding_schema, sharding_schema.tables.at(path.parent),
                                make_parent_alias(sharding_schema, path), row_lock, name),
        build_path_condition(path)));
  }
  return fmt::to_string(fmt::join(branches, " UNION ALL "));
}

}  // namespace

std::string build_owners_query(const ShardingSchema& sharding_schema, const ClassifiedTable& table,
                               std::string_view alias, std::string_view row_lock) {
  return build_owner_names_query(
      sharding_schema, table, alias, row_lock,
      is_bucketed(sharding_schema, table) ? build_part_expression : build_owner_expression);
}

std::string build_owner_expression(const ShardingSchema& sharding_schema,
                                   const ClassifiedTable& table, std::string_view alias) {
  return table.paths.empty()
             ? build_tenant_column_expression(sharding_schema, table, alias)
             : build_owner_by_paths(sharding_schema, table, alias, build_owner_expression);
}

bool is_bucketed(const ShardingSchema& sharding_schema, const ClassifiedTable& table) {
  return std::ranges::any_of(sharding_schema.splits, [&](const Split& split) {
    return is_bucketed(sharding_schema, table, split.tenant);
  });
}

bool is_bucketed(const ShardingSchema& sharding_schema, const ClassifiedTable& table,
                 const TenantId& tenant) {
  return std::ranges::contains(table.bucketings, tenant, &Bucketing::tenant) ||
         std::ranges::any_of(table.paths, [&](const OwnerPath& path) {
           return is_bucketed(sharding_schema, sharding_schema.tables.at(path.parent), tenant);
         });
}

std::string build_part_expression(const ShardingSchema& sharding_schema,
                                  const ClassifiedTable& table, std::string_view alias) {
  if (!is_bucketed(sharding_schema, table)) {
    return fmt::format("({}::text COLLATE \"default\")",
                       build_owner_expression(sharding_schema, table, alias));
  }
  if (!table.paths.empty()) {
    return build_owner_by_paths(sharding_schema, table, alias, build_part_expression);
  }
  const std::string tenant = build_tenant_column_expression(sharding_schema, table, alias);
  std::string cases;
  for (const Bucketing& each : table.bucketings) {
    cases += fmt::format(
        "WHEN {} {} THEN {} ", tenant, build_tenant_test(sharding_schema, {each.tenant}),
        each.path
            ? build_parent_owner_query(sharding_schema, *each.path, alias, build_part_expression)
            : fmt::format("{} || {}::text", quote_literal(each.tenant.text + "#"),
                          build_bucket_expression(format_column_list({each.key_column}, alias),
                                                  each.buckets)));
  }
  return fmt::format("(CASE {}ELSE {}::text END COLLATE \"default\")", cases, tenant);
}

Scope::Scope(std::shared_ptr<const ShardingSchema> sharding_schema, Tenants tenants)
    : sharding_schema_(std::move(sharding_schema)), tenants_(std::move(tenants)) {
  std::sort(tenants_.begin(), tenants_.end());
  whole_ = tenants_;
  for (const Split& split : sharding_schema_->splits) {
    const Tenants parts = intersect(list_parts(split), tenants_);
    if (!parts.empty()) {
      split_tenants_.push_back(split.tenant);
    }
    // A text tenant may come to have a bucket's name. It then shares that bucket's route.
    if (sharding_schema_->tenant_type != "text") {
      whole_ = subtract(whole_, subtract(parts, {split.tenant}));
    }
  }
  whole_test_ = build_tenant_test(*sharding_schema_, whole_);
}

Scope Scope::all_but(std::shared_ptr<const ShardingSchema> sharding_schema, Tenants tenants) {
  Scope scope(std::move(sharding_schema), std::move(tenants));
  scope.is_inverse_ = true;
  return scope;
}

Scope Scope::reference_rows(std::shared_ptr<const ShardingSchema> sharding_schema) {
  Scope scope(std::move(sharding_schema), {});
  scope.is_reference_rows_ = true;
  return scope;
}

Scope Scope::with_tenants(Tenants tenants) const {
  Scope other(sharding_schema_, std::move(tenants));
  other.with_replicated_parents_ = with_replicated_parents_;
  return other;
}

bool Scope::has(std::string_view tenant) const {
  const auto found = std::lower_bound(
      tenants_.begin(), tenants_.end(), tenant,
      [](const TenantId& each, std::string_view expected) { return each.text < expected; });
  return found != tenants_.end() && found->text == tenant;
}

bool Scope::has_part_of(const TenantId& split_tenant) const {
  return std::ranges::contains(split_tenants_, split_tenant);
}

bool Scope::has_replicated_parents(const ClassifiedTable& table) const {
  return !is_inverse_ && std::ranges::any_of(table.replicated_for,
                                             [&](const TenantId& base) { return has(base.text); });
}

Scope Scope::without_replicated_parents() const {
  Scope other = *this;
  other.with_replicated_parents_ = false;
  return other;
}

std::vector<OwnerPath> Scope::paths(const ClassifiedTable& table) const {
  std::vector<OwnerPath> all = table.paths;
  for (const Bucketing& each : table.bucketings) {
    if (each.path && has_part_of(each.tenant)) {
      all.push_back(*each.path);
    }
  }
  return all;
}

std::string Scope::selects(const ClassifiedTable& table, std::string_view alias) const {
  return build_root_condition(table, alias, "");
}

std::string Scope::holds(const ClassifiedTable& table, std::string_view alias) const {
  // OFFSET 0 keeps a subquery a probe for each row, where the planner might hash every parent.
  return fmt::format("COALESCE({}, false)", build_root_condition(table, alias, " OFFSET 0"));
}

std::string Scope::build_root_condition(const ClassifiedTable& table, std::string_view alias,
                                        std::string_view subquery_end) const {
  if (table.role != TableRole::tenant) {
    return "true";
  }
  if (is_inverse_) {
    return fmt::format("NOT COALESCE({}, false)", condition(table, alias, subquery_end));
  }
  return with_replicated_parents_ || !has_replicated_parents(table)
             ? condition(table, alias, subquery_end)
             : with_tenants(subtract(tenants_, table.replicated_for))
                   .condition(table, alias, subquery_end);
}

std::string Scope::condition(const ClassifiedTable& table, std::string_view alias,
                             std::string_view subquery_end) const {
  if (is_reference_rows_ && !sharding_schema_->has_reference_rows(table)) {
    return "false";
  }
  std::vector<std::string> branches;
  if (!table.paths.empty()) {
    for (const OwnerPath& path : table.paths) {
      branches.push_back(fmt::format("{} AND {}", build_path_condition(path),
                                     has_parent(path, alias, subquery_end)));
    }
    // A row that also has a path to a tenant is that tenant's.
    return is_reference_rows_ && !sharding_schema_->has_one_owner(table)
               ? all_of({any_of(branches),
                         build_owner_expression(*sharding_schema_, table, alias) + " IS NULL"})
               : any_of(branches);
  }
  const std::string tenant = format_column_list({table.tenant_column}, alias);
  if (is_reference_rows_) {
    return tenant + " IS NULL";
  }
  Tenants divided;
  for (const Bucketing& each : table.bucketings) {
    if (has_part_of(each.tenant)) {
      divided.push_back(each.tenant);
      branches.push_back(fmt::format(
          "{} {} AND {}", tenant, build_tenant_test(*sharding_schema_, {each.tenant}),
          each.path ? has_parent(*each.path, alias, subquery_end) : has_key(each, alias)));
    }
  }
  if (divided.empty()) {
    return whole_.empty() ? "false" : fmt::format("{} {}", tenant, whole_test_);
  }
  if (const Tenants others = subtract(whole_, divided); !others.empty()) {
    branches.push_back(fmt::format("{} {}", tenant, build_tenant_test(*sharding_schema_, others)));
  }
  return any_of(branches);
}

std::string Scope::has_parent(const OwnerPath& path, std::string_view alias,
                              std::string_view subquery_end) const {
  std::string parent = condition(sharding_schema_->tables.at(path.parent),
                                 make_parent_alias(*sharding_schema_, path), subquery_end);
  if (!subquery_end.empty()) {
    parent = fmt::format("COALESCE({}, false)", parent);
  }
  return fmt::format("EXISTS (SELECT {} AND {}{})", build_path_join(*sharding_schema_, path, alias),
                     parent, subquery_end);
}

std::string Scope::has_key(const Bucketing& bucketing, std::string_view alias) const {
  std::vector<std::string> numbers;
  for (int bucket = 0; bucket < bucketing.buckets; ++bucket) {
    if (has(format_bucket_name(bucketing.tenant, bucket).text)) {
      numbers.push_back(std::to_string(bucket));
    }
  }
  return numbers.empty() ? "false"
                         : fmt::format("{} IN ({})",
                                       build_bucket_expression(
                                           format_column_list({bucketing.key_column}, alias),
                                           bucketing.buckets),
                                       join_with_commas(numbers));
}

}  // namespace pgreshard
