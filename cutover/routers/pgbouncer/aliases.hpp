#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/directory/routes/routes.hpp"
#include "core/util/errors.hpp"
#include "cutover/routers/shard_address.hpp"

// PgBouncer's database aliases and the file that lists them, as plain values.
namespace pgreshard {

// Substitutes `tenant` for {tenant} in `pattern`. Any byte other than a letter, a digit, `_` or `-`
// is escaped as a dot and two hex digits, so that no name is PgBouncer syntax.
std::string format_alias_name(const std::string& pattern, const TenantId& tenant);

// The inverse: the tenant for which `pattern` gives `alias`, if there is one.
std::optional<TenantId> parse_alias_tenant(const std::string& pattern, const std::string& alias);

// The entry that leads straight to `shard`, and whose pool the aliases share.
std::string format_pool_name(const std::string& shard);
// An entry that leads to that pool as an alias does, but that no tenant uses.
std::string format_probe_name(const std::string& shard);
// Whether `name` is reserved for entries that are not aliases.
bool is_internal_entry(const std::string& name);

struct Aliases {
  std::map<std::string, std::string> shards;  // by alias
  Problems left_out;  // names that PgBouncer cannot take, or that two tenants would share
  std::set<std::string> colliding;  // the latter
};

Aliases build_aliases(const PgBouncerConfig& pooler, const std::vector<Route>& routes);

struct AliasLayout {
  ShardAddresses shards;
  std::string home;
  PoolerOptions options;
  PoolerOptions pool_options;
  std::optional<ShardAddress> loopback;  // how the pooler reaches itself, if it can
  bool has_shared_pools = false;         // requires `loopback`
};

struct AliasFile {
  std::string pool_lines;  // the part of `text` that no route affects
  std::string text;
  // By entry. One entry, at the end of `text`, has a checksum as its database, so that SHOW
  // DATABASES proves that this whole text was loaded.
  std::map<std::string, ShardAddress> addresses;
};

AliasFile build_alias_file(const AliasLayout& layout, const Aliases& aliases);

// The aliases in the `text` of an alias file of any release.
std::set<std::string> parse_alias_names(const std::string& text);

}  // namespace pgreshard
