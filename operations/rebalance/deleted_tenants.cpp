#include "operations/rebalance/deleted_tenants.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <ranges>

#include "core/directory/mirror.hpp"
#include "core/directory/moves/moves.hpp"
#include "core/directory/routes/empty_routes.hpp"
#include "core/directory/routes/splits.hpp"
#include "core/ownership/schema_reader.hpp"
#include "core/ownership/tenant_table.hpp"
#include "core/util/sql_text.hpp"
#include "core/util/system/failpoint.hpp"
#include "cutover/fence/guards.hpp"
#include "cutover/protocol/cutover_protocol.hpp"
#include "cutover/routers/routers.hpp"
#include "operations/rebalance/empty_cutover.hpp"
#include "operations/rebalance/fleet_placement.hpp"

namespace pgreshard {
namespace {

constexpr Duration kMinEmptyAge = std::chrono::hours(24);
constexpr Duration kEmptyCutoverTimeout = std::chrono::seconds(30);

// With an index on the tenant column, this costs one probe for each tenant.
Tenants select_tenants_without_rows(Session& shard, const ShardingSchema& sharding_schema,
                                    const ClassifiedTable& table, const Tenants& tenants) {
  Tenants found;
  if (tenants.empty()) {
    return found;
  }
  const std::string query = fmt::format(
      "SELECT id FROM unnest($1::text[]) WITH ORDINALITY candidate(id, position) WHERE NOT EXISTS ("
      "SELECT FROM {} t WHERE t.{}{} = candidate.id::{}) ORDER BY position",
      table.relation(), quote_name(table.tenant_column),
      sharding_schema.tenant_type == "text" ? "::text" : "", sharding_schema.tenant_type);
  for (const Row row : shard.query(query, {format_array(to_strings(tenants))})) {
    found.push_back({row.text(0)});
  }
  return found;
}

// `tenant.table` comes first, and so the other tables are read for few tenants or none.
Tenants select_empty_tenants(const Config& config, Session& shard, Tenants tenants) {
  const std::shared_ptr<const ShardingSchema> sharding_schema = read_sharding_schema(shard, config);
  std::vector<const ClassifiedTable*> tables;
  if (const ClassifiedTable* list = find_reference_tenant_table(*sharding_schema)) {
    Session home(config.default_home());
    tenants = select_tenants_without_rows(home, *sharding_schema, *list, tenants);
  } else if (config.tenancy.table) {
    tables = find_tenant_listing_tables(config.tenancy, *sharding_schema);
  }
  tables.append_range(sharding_schema->with_role(TableRole::tenant));
  for (const ClassifiedTable* table : tables) {
    if (!table->tenant_column.empty()) {
      tenants = select_tenants_without_rows(shard, *sharding_schema, *table, tenants);
    }
  }
  return tenants;
}

Tenants list_configured_tenants(const Config& typed) {
  Session home(typed.default_home());
  const std::string type = home.run("SELECT tenant_type FROM pgreshard.this_shard").front().text(0);
  const Config config = canonicalize_config_tenants(typed, home, type);
  Tenants tenants{std::from_range, config.placement.together | std::views::join};
  for (const ShardConfig& shard : config.shards) {
    tenants.append_range(shard.dedicated);
  }
  std::sort(tenants.begin(), tenants.end());
  return tenants;
}

Tenants list_tenants_in_live_moves(Directory& directory) {
  Tenants tenants;
  for (const Move& move : load_live_moves(directory)) {
    tenants.append_range(
        move.select_tenants([](const TenantState& state) { return !has_ended(state.stage); }));
  }
  std::sort(tenants.begin(), tenants.end());
  return tenants;
}

// Finishes or invalidates the cutover of a killed removal, whose guard is still armed or closed.
// One that was killed after its cutover has left a guard that records a copy.
void recover_removals(const Config& config, Directory& directory, const Tenants& tenants) {
  const std::string& home = directory.installation().home;
  for (const ShardConfig& shard : config.shards) {
    if (tenants.empty() || shard.name == home ||
        directory.installation().find(shard.name) == nullptr) {
      continue;
    }
    Session session(shard);
    for (const auto& [tenant, guard] : read_guards(session, tenants)) {
      if (guard.state == GuardState::armed || guard.state == GuardState::closed) {
        CutoverProtocol(config, directory, std::make_shared<ShardingSchema>(), shard.name, home, {})
            .recover({tenant});
      }
    }
    Tenants redirected;
    for (const auto& [tenant, guard] : read_guards(session, tenants)) {
      if (guard.state == GuardState::away) {
        redirected.push_back(tenant);
      }
    }
    if (!redirected.empty()) {
      mark_copies_deleted(session, redirected);
    }
  }
}

// The guards stay, so that a client with the old route is redirected at a higher epoch.
void remove_routes(const Config& config, Directory& directory, const Tenants& tenants) {
  const std::string& home = directory.installation().home;
  for (const Route& route : find_routes(directory, tenants)) {
    try {
      if (route.write != home) {
        cut_over_empty_tenant(config, directory, route, home, kEmptyCutoverTimeout);
      }
    } catch (const PreconditionError& error) {
      spdlog::warn("{} keeps its route: {} [deleted-tenant.failed]",
                   describe(Tenants{route.tenant}), error.what());
      record_empty_tenants(directory, {}, {route.tenant});
    }
  }
  const Tenants removed = intersect(tenants, load_empty_tenants(directory, Duration(0)));
  // A mirror orders a tenant's changes by the epochs of its routes.
  if (find_mirror(directory)) {
    record_empty_tenants(directory, {}, removed);
  } else {
    delete_home_routes(directory, removed);
    hit_failpoint("routes-deleted");
    Routers(config, directory).repoint(removed);
  }
  if (!removed.empty()) {
    spdlog::info("removed the route of deleted {} [deleted-tenant.removed]", describe(removed));
  }
}

void run_route_removal(const Config& config, const RouteRemoval& removal) {
  Directory directory(config);
  Session lock_holder(config.default_home());
  if (!lock_holder.run("SELECT pg_try_advisory_lock(hashtextextended('pgreshard deleted', 0))")
           .front()
           .boolean(0)) {
    spdlog::info("another process is removing the routes of deleted tenants");
    return;
  }
  const Tenants moving = list_tenants_in_live_moves(directory);
  if (!removal.dry_run) {
    recover_removals(config, directory,
                     subtract(load_empty_tenants(directory, Duration(0)), moving));
  }
  std::vector<Route> routes = load_all_routes(directory);
  const bool has_mirror = find_mirror(directory).has_value();
  std::erase_if(routes, [&](const Route& route) {
    return (has_mirror && route.write == lock_holder.name()) ||
           (!removal.tenants.empty() && !std::ranges::contains(removal.tenants, route.tenant));
  });
  const Tenants deleted = find_deleted_tenants(config, directory, routes);
  if (!removal.dry_run) {
    record_empty_tenants(directory, deleted, subtract(get_tenants(routes), deleted));
  }
  const Duration min_age = std::max(config.move.hold, kMinEmptyAge);
  const Tenants due = subtract(removal.skip_wait && !removal.tenants.empty()
                                   ? deleted
                                   : intersect(deleted, load_empty_tenants(directory, min_age)),
                               moving);
  if (const Tenants held = intersect(deleted, moving); !held.empty()) {
    spdlog::warn(
        "deleted {}: a move still has a copy, until its cleanup or abort; `pgreshard cleanup "
        "TENANT --now` ends a hold [deleted-tenant.copy]",
        describe(held));
  }
  if (const Tenants pending = subtract(subtract(deleted, due), moving); !pending.empty()) {
    spdlog::info("{}: no rows; the route is removed after {} [deleted-tenant.pending]",
                 describe(pending), format_duration(min_age));
  }
  if (!due.empty() && removal.dry_run) {
    spdlog::info("would remove the route of deleted {}", describe(due));
  } else if (!due.empty()) {
    remove_routes(config, directory, due);
  }
  // Nothing records a route that a killed process has deleted, so every run removes such aliases.
  if (!removal.dry_run && !config.pgbouncers.empty()) {
    Routers(config, directory).repoint_poolers();
  }
}

}  // namespace

Tenants find_deleted_tenants(const Config& config, Directory& directory,
                             const std::vector<Route>& routes) {
  const Splits splits = load_splits(directory);
  std::map<std::string, Tenants> by_shard;
  for (const Route& route : routes) {
    if (find_split(splits, route.tenant) == nullptr) {
      by_shard[route.write].push_back(route.tenant);
    }
  }
  Tenants deleted;
  for (const auto& [name, tenants] : by_shard) {
    Session shard(config.shard(name));
    const Tenants empty = select_empty_tenants(config, shard, tenants);
    // A shard that was restored from before a tenant arrived has neither its rows nor its guard.
    for (const auto& [tenant, guard] : read_guards(shard, empty)) {
      if (guard.claims_tenant() ||
          (guard.state == GuardState::none && name == directory.installation().home)) {
        deleted.push_back(tenant);
      }
    }
  }
  std::sort(deleted.begin(), deleted.end());
  return deleted.empty() ? deleted : subtract(deleted, list_configured_tenants(config));
}

void remove_deleted_tenants(const Config& config, const RouteRemoval& removal) {
  try {
    run_route_removal(config, removal);
  } catch (const Interrupted&) {
    throw;
  } catch (const Error& error) {
    spdlog::warn("cannot remove the routes of deleted tenants: {} [deleted-tenant.failed]",
                 error.what());
  }
}

}  // namespace pgreshard
