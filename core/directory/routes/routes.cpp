#include "core/directory/routes/routes.hpp"

#include <algorithm>

#include <ranges>

#include "core/directory/store.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

std::vector<Route> parse_routes(const pqxx::result& rows) {
  std::vector<Route> routes;
  routes.reserve(rows.size());
  for (const auto& row : rows) {
    routes.push_back(
        {{row[0].c_str()}, row[1].c_str(), row[2].c_str(), {row[3].as<std::int64_t>()}});
  }
  return routes;
}

}  // namespace

Tenants get_tenants(const std::vector<Route>& routes) {
  return {std::from_range, routes | std::views::transform(&Route::tenant)};
}

std::vector<Route> find_routes(Directory& directory, const Tenants& tenants) {
  return parse_routes(directory.store().query(
      "SELECT tenant, coalesce(read_shard, $2), coalesce(write_shard, $2), coalesce(epoch, 0) "
      "FROM unnest($1::text[]) WITH ORDINALITY wanted(tenant, place) "
      "LEFT JOIN pgreshard.routes USING (tenant) ORDER BY place",
      format_array(to_strings(tenants)), directory.installation().home));
}

std::vector<Route> load_all_routes(Directory& directory) {
  return parse_routes(
      directory.store().query("SELECT tenant, read_shard, write_shard, epoch FROM pgreshard.routes "
                              "ORDER BY tenant COLLATE \"C\""));
}

std::vector<Route> load_routes_off_home(Directory& directory) {
  return parse_routes(directory.store().query(
      "SELECT tenant, read_shard, write_shard, epoch FROM pgreshard.routes "
      "WHERE write_shard <> $1 OR read_shard <> $1 ORDER BY tenant COLLATE \"C\"",
      directory.installation().home));
}

std::map<std::string, Tenants> group_by_owner(Directory& directory, const Tenants& tenants) {
  std::map<std::string, Tenants> groups;
  for (const Route& route : find_routes(directory, tenants)) {
    groups[route.write].push_back(route.tenant);
  }
  return groups;
}

Tenants find_tenants_routed_to(Directory& directory, const std::string& shard) {
  return parse_tenant_rows(directory.store().query(
      "SELECT tenant FROM pgreshard.tenant_routes WHERE shard = $1 ORDER BY tenant COLLATE \"C\"",
      shard));
}

void record_tenants(Directory& directory, const Tenants& tenants, const std::string& shard,
                    Epoch epoch) {
  directory.store().query(
      "INSERT INTO pgreshard.tenant_routes (tenant, shard, epoch, attempt) "
      "SELECT unnest($1::text[]), $2, $3, $3 ON CONFLICT DO NOTHING",
      format_array(to_strings(tenants)), shard, epoch.value);
}

void restore_route(Directory& directory, const TenantId& tenant, const std::string& shard,
                   Epoch epoch) {
  // An attempt that began from the wrong route must not commit, hence the fresh epoch.
  directory.store().query(
      "INSERT INTO pgreshard.tenant_routes AS r (tenant, shard, epoch, attempt) "
      "VALUES ($1, $2, $3, pgreshard.fresh_epoch()) ON CONFLICT (tenant) DO UPDATE "
      "SET shard = $2, epoch = $3, attempt = excluded.attempt, read_shard = NULL, "
      "read_until = NULL, previous_epoch = NULL WHERE r.epoch < $3",
      tenant.text, shard, epoch.value);
}

void advance_epoch_to(Directory& directory, Epoch seen) {
  // The margin covers epochs that were lost too, but that only other shards have seen.
  directory.store().query(
      "SELECT setval('pgreshard.epochs', $1::bigint + 1000000), pg_current_xact_id() "
      "FROM pgreshard.epochs WHERE last_value - (NOT is_called)::int < $1::bigint",
      seen.value);
}

bool lease_reads(Directory& directory, const Tenants& tenants, const std::string& source,
                 const std::string& reader, Duration lease) {
  return directory.store()
      .query(
          "WITH leased AS (UPDATE pgreshard.tenant_routes SET read_shard = $3, "
          "read_until = clock_timestamp() + $4 * interval '1 ms' "
          "WHERE tenant = ANY ($1) AND shard = $2) "
          "SELECT EXISTS (SELECT FROM pgreshard.routes "
          "WHERE tenant = ANY ($1) AND write_shard = $2 AND read_shard <> $3)",
          format_array(to_strings(tenants)), source, reader, lease.count())[0][0]
      .as<bool>();
}

void return_reads(Directory& directory, const Tenants& tenants, const std::string& reader) {
  directory.store().query(
      "UPDATE pgreshard.tenant_routes SET read_shard = NULL, read_until = NULL "
      "WHERE tenant = ANY ($1) AND read_shard = $2",
      format_array(to_strings(tenants)), reader);
}

std::map<std::string, Tenants> load_pending_fences(Directory& directory) {
  std::map<std::string, Tenants> pending_fences;
  for (const auto& row : directory.store().query(
           "SELECT shard, tenant FROM pgreshard.fence_debts ORDER BY tenant COLLATE \"C\"")) {
    pending_fences[row[0].c_str()].push_back({row[1].c_str()});
  }
  return pending_fences;
}

void clear_pending_fences(Directory& directory, const std::string& shard, const Tenants& tenants) {
  directory.store().query(
      "DELETE FROM pgreshard.fence_debts WHERE shard = $1 AND tenant = ANY ($2)", shard,
      format_array(to_strings(tenants)));
}

}  // namespace pgreshard
