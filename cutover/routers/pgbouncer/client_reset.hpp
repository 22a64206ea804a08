#pragma once

#include <functional>

#include "cutover/routers/pgbouncer/aliases.hpp"
#include "cutover/routers/pgbouncer/console.hpp"
#include "cutover/routers/type_oids.hpp"

namespace pgreshard {

// Runs `reload`, which loads `next`. First it disconnects the clients of each alias that `next`
// leads to a shard with other type OIDs; their new connections wait until the reload has ended. An
// alias that was paused stays paused.
void reload_with_client_reset(PoolerConsole& console, const ShardAddresses& shards,
                              const Aliases& next, TypeOids& type_oids,
                              const std::function<void()>& reload);

}  // namespace pgreshard
