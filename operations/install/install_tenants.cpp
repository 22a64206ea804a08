#include "operations/install/install_tenants.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/directory/routes/routes.hpp"
#include "core/ownership/tenant_table.hpp"
#include "core/util/sql_text.hpp"
#include "cutover/fence/guards.hpp"

namespace pgreshard {
namespace {

// With an index that leads with the tenant, this costs one probe for each tenant.
std::string build_distinct_tenants_query(const ShardingSchema& sharding_schema,
                                         const ClassifiedTable& table) {
  const std::string column = quote_name(table.tenant_column);
  const bool indexed =
      table.column(table.tenant_column).operator_schema == "pg_catalog" && !table.partitioned &&
      std::ranges::any_of(table.indexes, [&](const Index& index) {
        return index.valid && !index.partial && index.columns.front() == table.tenant_column &&
               index.definition.contains(" USING btree ");
      });
  const std::string values =
      indexed
          ? fmt::format(
                "WITH RECURSIVE walk(id) AS ((SELECT {0} FROM {1} ORDER BY 1 LIMIT 1) UNION ALL "
                "SELECT (SELECT t.{0} FROM {1} t WHERE t.{0} > walk.id ORDER BY 1 LIMIT 1) "
                "FROM walk WHERE id IS NOT NULL) TABLE walk",
                column, table.relation())
          : fmt::format("SELECT DISTINCT {} FROM {}", column, table.relation());
  return fmt::format("SELECT id::{} FROM ({}) found(id) WHERE id IS NOT NULL",
                     sharding_schema.tenant_type, values);
}

Tenants read_tenants(Session& shard, const ShardingSchema& sharding_schema,
                     const std::vector<const ClassifiedTable*>& tables, bool skip_guarded) {
  std::set<TenantId> found;
  for (const ClassifiedTable* table : tables) {
    for (const Row row : shard.run(build_distinct_tenants_query(sharding_schema, *table))) {
      found.insert({row.text(0)});
    }
  }
  if (skip_guarded) {
    for (const Row row : shard.run("SELECT tenant FROM pgreshard.guards")) {
      found.erase({row.text(0)});
    }
  }
  return {found.begin(), found.end()};
}

}  // namespace

Tenants find_unguarded_tenants(Session& shard, const Config& config,
                               const ShardingSchema& sharding_schema, bool has_guards) {
  const ClassifiedTable* list = find_reference_tenant_table(sharding_schema);
  return read_tenants(shard, sharding_schema,
                      list != nullptr && shard.name() == config.default_home().name
                          ? std::vector{list}
                          : find_tenant_listing_tables(config.tenancy, sharding_schema),
                      has_guards);
}

void remove_tenants_of_other_shards(Session& home, const Config& config,
                                    const ShardingSchema& sharding_schema,
                                    std::map<std::string, Tenants>& found) {
  Tenants elsewhere;
  for (const auto& [shard, tenants] : found) {
    if (shard != home.name()) {
      elsewhere.append_range(tenants);
    }
  }
  if (elsewhere.empty() || find_reference_tenant_table(sharding_schema) == nullptr) {
    return;
  }
  std::sort(elsewhere.begin(), elsewhere.end());
  const Tenants with_rows = read_tenants(
      home, sharding_schema, find_tenant_listing_tables(config.tenancy, sharding_schema), false);
  found[home.name()] = subtract(found[home.name()], subtract(elsewhere, with_rows));
}

void require_single_owners(Directory& directory, const std::map<std::string, Tenants>& found) {
  std::map<TenantId, std::string> owners;
  if (directory.find_installation()) {
    for (const Route& route : load_all_routes(directory)) {
      owners[route.tenant] = route.write;
    }
  }
  std::map<std::pair<std::string, std::string>, Tenants> contested;
  for (const auto& [shard, tenants] : found) {
    for (const TenantId& tenant : tenants) {
      if (const std::string& owner = owners.emplace(tenant, shard).first->second; owner != shard) {
        contested[{owner, shard}].push_back(tenant);
      }
    }
  }
  Problems problems;
  for (const auto& [shards, tenants] : contested) {
    problems.push_back({"two-owners", describe(tenants),
                        fmt::format("on {}, but with rows on {} too", shards.first, shards.second),
                        "delete the rows from the shard that does not serve them"});
  }
  refuse_on_errors(problems);
}

void require_no_tenants(Directory& directory, const std::string& empty_shard) {
  if (!directory.find_installation()) {
    return;
  }
  if (const Tenants routed = find_tenants_routed_to(directory, empty_shard); !routed.empty()) {
    throw PreconditionError(
        Problem{"identity.empty-shard", "shard " + empty_shard,
                fmt::format("is empty, but should hold {}", describe(routed)),
                "correct its url or restore it; if it is gone for good, run `pgreshard "
                "rollback --accept-loss` first"});
  }
}

void register_existing_tenants(Directory& directory, Session& home, Session& shard,
                               const Tenants& tenants) {
  if (&shard == &home) {
    record_tenants(directory, tenants, home.name(), Epoch{});
    return;
  }
  record_tenants(directory, tenants, shard.name(), directory.allocate_epoch());
  std::map<Epoch, Tenants> by_epoch;  // an interrupted run may have recorded some
  for (const Route& route : find_routes(directory, tenants)) {
    if (route.write == shard.name()) {
      by_epoch[route.epoch].push_back(route.tenant);
    }
  }
  for (const auto& [epoch, group] : by_epoch) {
    redirect_tenants(home, group, shard.name(), epoch);
    change_guards(shard, group, {{GuardState::none}, GuardState::open, epoch, shard.name()});
  }
}

}  // namespace pgreshard
