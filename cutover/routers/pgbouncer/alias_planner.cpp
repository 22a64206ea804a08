#include "cutover/routers/pgbouncer/alias_planner.hpp"

#include <fmt/format.h>

#include "core/directory/routes/recorded_tenants.hpp"
#include "core/directory/routes/splits.hpp"
#include "core/util/sql_text.hpp"
#include "core/util/system/replace_file.hpp"

namespace pgreshard {
namespace {

// RELOAD blocks all clients while it searches the list of databases once for each alias. That
// takes about 15 ms at this number, 60 ms at twice as many, and 1 s at ten times as many.
constexpr std::size_t kMaxAliases = 2000;

}  // namespace

bool is_served_by(const PgBouncerConfig& pooler, const TenantId& tenant) {
  return !pooler.tenants ||
         !intersect({tenant, parse_bucket_tenant(tenant).value_or(tenant)}, *pooler.tenants)
              .empty();
}

bool AliasPlanner::has_wildcard_for_home() const {
  return setup_.wildcard && (setup_.wildcard == layout_.shards.at(layout_.home) ||
                             setup_.wildcard->database == format_pool_name(layout_.home));
}

std::set<std::string> AliasPlanner::read_alias_names() {
  std::set<std::string> names = parse_alias_names(read_file_text(pooler_.file));
  for (const auto& [name, database] : console_.read_databases()) {
    if (!pooler_.publish.empty() && is_shared_alias(name, database)) {
      names.insert(name);
    }
  }
  return names;
}

bool AliasPlanner::is_shared_alias(const std::string& name,
                                   const PoolerConsole::Database& database) const {
  return !is_internal_entry(name) && is_internal_entry(database.address.database) &&
         database.address != setup_.wildcard;
}

// The tenants outside `routes` whose write alias is a read alias of `routes`, or the reverse.
Tenants AliasPlanner::find_colliding_tenants(Directory& directory,
                                             const std::vector<Route>& routes) const {
  const std::set<TenantId> listed(std::from_range, get_tenants(routes));
  Tenants candidates;
  const auto add_candidates = [&](const std::string& own_pattern,
                                  const std::string& other_pattern) {
    for (const TenantId& tenant : listed) {
      const std::optional<TenantId> other =
          parse_alias_tenant(other_pattern, format_alias_name(own_pattern, tenant));
      if (other && !listed.contains(*other) && is_served_by(pooler_, *other)) {
        candidates.push_back(*other);
      }
    }
  };
  add_candidates(pooler_.read_alias, pooler_.write_alias);
  add_candidates(pooler_.write_alias, pooler_.read_alias);
  return select_recorded_tenants(directory, candidates);
}

Aliases AliasPlanner::get_expected_aliases(Directory& directory, const RouteChange& change) {
  const bool has_wildcard = has_wildcard_for_home();
  std::vector<Route> routes;
  if (pooler_.tenants) {
    routes = find_routes(directory, expand_to_parts(load_splits(directory), *pooler_.tenants));
  } else {
    routes = has_wildcard ? load_routes_off_home(directory) : load_all_routes(directory);
  }
  const std::set<TenantId> changed(std::from_range, change.tenants);
  std::erase_if(routes, [&](const Route& route) {
    return changed.contains(route.tenant) ||
           (has_wildcard && route.read == layout_.home && route.write == layout_.home);
  });
  for (const TenantId& tenant : changed) {
    if (is_served_by(pooler_, tenant)) {
      routes.push_back({tenant, change.destination, change.destination});
    }
  }
  if (has_wildcard && !pooler_.read_alias.empty()) {
    for (const TenantId& tenant : find_colliding_tenants(directory, routes)) {
      routes.push_back({tenant, layout_.home, layout_.home});
    }
  }
  Aliases aliases = build_aliases(pooler_, routes);
  for (const auto& [alias, shard] : aliases.shards) {
    static_cast<void>(config_.shard(shard));  // throws if the configuration lacks it
  }
  // PgBouncer disconnects the clients of an entry that disappears.
  for (const std::string& name : has_wildcard ? read_alias_names() : std::set<std::string>{}) {
    aliases.shards.emplace(name, layout_.home);
  }
  return aliases;
}

void AliasPlanner::remove_unused_aliases(Aliases& aliases) {
  std::set<std::string> used;
  for (const PoolerConsole::Pool& pool : console_.read_pools()) {
    if (pool.client_count > 0) {
      used.insert(pool.database);
    }
  }
  std::erase_if(aliases.shards, [&](const auto& alias) {
    return has_wildcard_for_home() && alias.second == layout_.home && !used.contains(alias.first);
  });
}

void AliasPlanner::refuse_excess_aliases(const Aliases& aliases, const RouteChange& change) const {
  if (aliases.shards.size() <= kMaxAliases || change.destination == layout_.home) {
    return;
  }
  const ShardAddress& home = layout_.shards.at(layout_.home);
  throw PreconditionError(Problem{
      "router.too-many-aliases", pooler_.admin.name,
      fmt::format("would have {} aliases; above {}, each RELOAD stalls all of its clients",
                  aliases.shards.size(), kMaxAliases),
      fmt::format("route with the Python, Ruby or Node client library (docs/clients.md), or {}",
                  has_wildcard_for_home()
                      ? "run `pgreshard repoint` to remove the unused aliases of tenants on home"
                      : fmt::format("add `* = host={} port={} dbname={}` to pgbouncer.ini, so that "
                                    "tenants on home need no alias",
                                    home.host, home.port, home.database))});
}

void AliasPlanner::refuse_colliding_aliases(const Aliases& aliases,
                                            const RouteChange& change) const {
  if (!setup_.wildcard || change.destination == layout_.home) {
    return;
  }
  for (const TenantId& tenant : change.tenants) {
    for (const std::string& pattern : {pooler_.write_alias, pooler_.read_alias}) {
      if (const std::string alias = format_alias_name(pattern, tenant);
          is_served_by(pooler_, tenant) && aliases.colliding.contains(alias)) {
        throw PreconditionError(Problem{
            "router.invalid-alias", fmt::format("alias {} on {}", alias, pooler_.admin.name),
            "is the write alias of one tenant and the read alias of another",
            "give write_alias and read_alias different prefixes, as in \"tenant_{tenant}\" and "
            "\"read_{tenant}\""});
      }
    }
  }
}

std::vector<std::string> AliasPlanner::find_paused_read_aliases(Directory& directory,
                                                                const Aliases& aliases) {
  std::vector<std::string> paused;
  if (pooler_.read_alias.empty()) {
    return paused;
  }
  for (const auto& [name, database] : console_.read_databases()) {
    if (!database.is_paused || !parse_alias_tenant(pooler_.read_alias, name) ||
        (!aliases.shards.contains(name) && database.address != setup_.wildcard)) {
      continue;
    }
    // A name can match both patterns. A cutover records its tenants before it pauses them.
    const std::optional<TenantId> writer = parse_alias_tenant(pooler_.write_alias, name);
    if (!writer || select_recorded_tenants(directory, {*writer}).empty()) {
      paused.push_back(name);
    }
  }
  return paused;
}

std::optional<bool> AliasPlanner::detect_shared_pools(
    const Aliases& aliases, const PoolerConsole::Databases& loaded) const {
  std::optional<bool> is_shared;
  for (const auto& [name, database] : loaded) {
    if (aliases.shards.contains(name) && database.address != setup_.wildcard) {
      is_shared = is_shared.value_or(false) || is_shared_alias(name, database);
    }
  }
  return is_shared;
}

}  // namespace pgreshard
