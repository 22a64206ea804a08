#include "operations/query/owned_rows.hpp"

#include <fmt/format.h>

#include "core/ownership/fence_state.hpp"
#include "core/ownership/scope.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

const QualifiedName kBorrowedTable{"pgreshard", "borrowed_rows"};

void add_owners(const ShardingSchema& sharding_schema, const ClassifiedTable& table,
                std::set<QualifiedName>& names) {
  for (const OwnerPath& path : get_paths_to_parts(table)) {
    if (names.insert(sharding_schema.tables[path.parent].name).second) {
      add_owners(sharding_schema, sharding_schema.tables[path.parent], names);
    }
  }
}

Keys read_referenced_row_keys(Session& session, const std::string& borrowed_rows,
                              const Table& table) {
  std::vector<std::string> values;
  while (values.size() < get_identity_columns(table).size()) {
    values.push_back(fmt::format("key[{}]", values.size() + 1));
  }
  return session
      .query(fmt::format("SELECT {} FROM {} WHERE table_name = $1", join_with_commas(values),
                         borrowed_rows),
             {table.name.quoted()})
      .values();
}

// Returns whether any shard claims it.
bool assign_to_latest_owner(ShardViews& views, const TenantId& tenant) {
  std::multimap<Epoch, ShardView*, std::greater<>> claims;
  for (auto& [shard, view] : views) {
    if (const std::optional<Epoch> epoch = view.claims.find_epoch(tenant)) {
      claims.emplace(*epoch, &view);
    }
  }
  for (const auto& [epoch, view] : claims) {
    if (view != claims.begin()->second) {
      view->left_out.push_back(tenant);
    }
  }
  return !claims.empty();
}

}  // namespace

std::string ShardView::build_owned_rows_condition(std::size_t table_index) const {
  const ClassifiedTable& table = sharding_schema->tables.at(table_index);
  std::vector<std::string> conditions;
  if (table.role == TableRole::tenant && !left_out.empty()) {
    // A row without a tenant counts. postgres_fdw can pass on NOT, but not IS NOT TRUE.
    const std::string elsewhere = Scope(sharding_schema, left_out).selects(table, "t");
    const bool can_be_null = !table.paths.empty() || sharding_schema->can_be_ownerless(table);
    conditions.push_back(can_be_null ? fmt::format("({}) IS NOT TRUE", elsewhere)
                                     : fmt::format("NOT ({})", elsewhere));
  }
  const bool has_reference_rows =
      table.role == TableRole::tenant && sharding_schema->has_reference_rows(table);
  const std::string is_reference_row =
      has_reference_rows ? Scope::reference_rows(sharding_schema).selects(table, "t") : "false";
  if (has_reference_rows && !claims.is_home) {
    conditions.push_back(fmt::format(
        fmt::runtime(table.paths.empty() ? "NOT ({})" : "({}) IS NOT TRUE"), is_reference_row));
  }
  // A reference row counts on home, even if it came there as a copy.
  if (const auto keys = referenced_rows.find(table_index);
      keys != referenced_rows.end() && !keys->second.empty()) {
    conditions.push_back(fmt::format("({} AND {} IS NULL AND ({}) IS NOT TRUE) IS NOT TRUE",
                                     build_identity_condition(table, keys->second, "t"),
                                     build_owner_expression(*sharding_schema, table, "t"),
                                     is_reference_row));
  }
  return conditions.empty() ? "" : all_of(conditions);
}

std::set<QualifiedName> list_ownership_tables(const ShardingSchema& sharding_schema,
                                              const ReadQuery& query) {
  std::set<QualifiedName> names{
      {"pgreshard", "this_shard"}, {"pgreshard", "guards"}, kBorrowedTable};
  for (const auto& [name, named] : query.tables) {
    add_owners(sharding_schema, *named.table, names);
  }
  return names;
}

ShardView read_shard_view(Session& session, const std::string& shard,
                          const ShardingSchema& sharding_schema, const OwnershipRequest& request,
                          const TableFinder& found_as) {
  const auto renamed = std::make_shared<ShardingSchema>(sharding_schema);
  for (ClassifiedTable& table : renamed->tables) {
    table.name = found_as(table.name);
  }
  ShardView view{renamed,
                 read_shard_ownership(
                     session, {shard, request.fleet, request.only, [&](const std::string& name) {
                                 return found_as({"pgreshard", name}).quoted();
                               }})};
  for (const auto& [name, named] : request.query.tables) {
    const ClassifiedTable& table = *named.table;
    if (table.role == TableRole::tenant && sharding_schema.can_be_ownerless(table)) {
      view.referenced_rows[sharding_schema.index_of(table)] =
          read_referenced_row_keys(session, found_as(kBorrowedTable).quoted(), table);
    }
  }
  return view;
}

Tenants resolve_owners(ShardViews& views, const std::optional<Tenants>& only) {
  std::set<TenantId> guarded;
  for (auto& [shard, view] : views) {
    for (const auto& [tenant, epoch] : view.claims.claimed) {
      guarded.insert(tenant);
    }
    for (const auto& [tenant, has_copy] : view.claims.disowned) {
      guarded.insert(tenant);
      if (has_copy) {
        view.left_out.push_back(tenant);
      }
    }
    // A shard with buckets has rows of their base, whatever its guard says.
    for (const Split& split : view.sharding_schema->splits) {
      if (!view.claims.find_epoch(split.tenant)) {
        view.left_out.push_back(split.tenant);
      }
    }
  }
  Tenants unclaimed;
  for (const TenantId& tenant : only ? std::set(only->begin(), only->end()) : guarded) {
    if (!assign_to_latest_owner(views, tenant)) {
      unclaimed.push_back(tenant);
    }
  }
  return unclaimed;
}

}  // namespace pgreshard
