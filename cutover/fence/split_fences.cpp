#include "cutover/fence/split_fences.hpp"

#include <algorithm>
#include <map>

#include "core/directory/routes/routes.hpp"
#include "core/postgres/lock_timeout.hpp"
#include "core/postgres/schema_privileges.hpp"
#include "core/util/sql_text.hpp"
#include "cutover/fence/fences.hpp"
#include "cutover/fence/guards.hpp"

namespace pgreshard {
namespace {

void forget_split(Session& shard, const Split& split) {
  const std::string buckets = format_array(to_strings(subtract(list_parts(split), {split.tenant})));
  shard.query("DELETE FROM pgreshard.fenced_splits WHERE tenant = $1", {split.tenant.text});
  shard.query("DELETE FROM pgreshard.guards WHERE tenant = ANY ($1)", {buckets});
  shard.query("UPDATE pgreshard.departed_parents SET tenant = $1 WHERE tenant = ANY ($2)",
              {split.tenant.text, buckets});
}

// Every shard gets a guard for every part, so that it can redirect the part and receive replicated
// parent rows.
void record_split(Session& shard, const Split& split, const std::vector<Route>& routes) {
  shard.query("INSERT INTO pgreshard.fenced_splits VALUES ($1, $2)",
              {split.tenant.text, encode_split(split)});
  std::map<std::pair<std::string, Epoch>, Tenants> groups;
  for (const Route& route : routes) {
    if (get_tenant_of_part({split}, route.tenant) == split.tenant) {
      groups[{route.write, route.epoch}].push_back(route.tenant);
    }
  }
  for (const auto& [route, parts] : groups) {
    const auto& [owner, epoch] = route;
    change_guards(shard, parts,
                  {{GuardState::none},
                   owner == shard.name() ? GuardState::open : GuardState::away,
                   epoch,
                   owner});
  }
}

// A pin locks one part, and a split or a merge changes which part a key belongs to. So this waits
// for the pinned transactions of those `splits` that are not in `unchanged`, and blocks new ones.
void drain_pins(Session& shard, const Splits& splits, const Splits& unchanged) {
  for (const Split& split : splits) {
    if (!std::ranges::contains(unchanged, split)) {
      shard.query("SELECT pg_advisory_xact_lock(pgreshard.lock_key(unnest($1::text[])))",
                  {format_array(to_strings(list_parts(split)))});
    }
  }
}

}  // namespace

void fence_splits(Session& shard, Directory& directory, const Splits& present,
                  const ShardingSchema& sharding_schema) {
  shard.run(build_shard_identity_check(shard.name(), directory.installation().fleet));
  Tenants tenants;
  for (const Split& split : sharding_schema.splits) {
    tenants.push_back(split.tenant);
  }
  const std::vector<Route> routes =
      find_routes(directory, expand_to_parts(sharding_schema.splits, tenants));
  const SchemaChanges fences =
      plan_fence_changes(shard, sharding_schema, shard.name() == directory.installation().home);
  run_with_lock_timeout(shard, "change the fences of a split tenant", [&] {
    drain_pins(shard, present, sharding_schema.splits);
    drain_pins(shard, sharding_schema.splits, present);
    for (const SchemaChange& change : fences) {
      shard.run(change.sql);
    }
    for (const Split& split : present) {
      if (!std::ranges::contains(sharding_schema.splits, split)) {
        forget_split(shard, split);
      }
    }
    for (const Split& split : sharding_schema.splits) {
      if (!std::ranges::contains(present, split)) {
        record_split(shard, split, routes);
      }
    }
    refresh_fence(shard);
  });
  drop_unused_fence_functions(shard);
  update_privileges(shard);
}

}  // namespace pgreshard
