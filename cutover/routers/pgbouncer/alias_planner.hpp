#pragma once

#include <optional>
#include <set>
#include <string>

#include "cutover/routers/pgbouncer/aliases.hpp"
#include "cutover/routers/pgbouncer/setup.hpp"
#include "cutover/routers/router.hpp"

namespace pgreshard {

// Whether the pooler's `tenants` key covers `tenant`, or the tenant that this bucket belongs to.
bool is_served_by(const PgBouncerConfig& pooler, const TenantId& tenant);

// Decides which aliases a pooler needs. It keeps references to all of its arguments.
class AliasPlanner {
 public:
  AliasPlanner(const Config& config, const PgBouncerConfig& pooler, PoolerConsole& console,
               const PoolerSetup& setup, const AliasLayout& layout)
      : config_(config), pooler_(pooler), console_(console), setup_(setup), layout_(layout) {}

  // The aliases that exist. The file alone would miss those that another host has published.
  std::set<std::string> read_alias_names();
  // The aliases once `change` is committed. A tenant on home gets no new one if `*` leads there.
  Aliases get_expected_aliases(Directory& directory, const RouteChange& change = {});
  // Removes those that have no client, and that `*` can replace.
  void remove_unused_aliases(Aliases& aliases);
  // Throws PreconditionError if there are too many, unless `change` returns tenants to home.
  void refuse_excess_aliases(const Aliases& aliases, const RouteChange& change) const;
  // Throws PreconditionError if a tenant of `change` shares an alias with another tenant, because
  // `*` would lead that alias to an old copy.
  void refuse_colliding_aliases(const Aliases& aliases, const RouteChange& change) const;
  // The paused read aliases, among `aliases` and the entries that `*` has created.
  std::vector<std::string> find_paused_read_aliases(Directory& directory, const Aliases& aliases);
  // Whether the `loaded` ones of `aliases` lead to shared pools; nullopt if none is loaded.
  [[nodiscard]] std::optional<bool> detect_shared_pools(
      const Aliases& aliases, const PoolerConsole::Databases& loaded) const;

 private:
  [[nodiscard]] bool has_wildcard_for_home() const;
  [[nodiscard]] Tenants find_colliding_tenants(Directory& directory,
                                               const std::vector<Route>& routes) const;
  [[nodiscard]] bool is_shared_alias(const std::string& name,
                                     const PoolerConsole::Database& database) const;

  const Config& config_;
  const PgBouncerConfig& pooler_;
  PoolerConsole& console_;
  const PoolerSetup& setup_;
  const AliasLayout& layout_;
};

}  // namespace pgreshard
