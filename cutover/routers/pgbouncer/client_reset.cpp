#include "cutover/routers/pgbouncer/client_reset.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "core/util/sql_text.hpp"
#include "core/util/system/failpoint.hpp"
#include "cutover/routers/router.hpp"

namespace pgreshard {

void reload_with_client_reset(PoolerConsole& console, const ShardAddresses& shards,
                              const Aliases& next, TypeOids& type_oids,
                              const std::function<void()>& reload) {
  std::vector<std::function<void()>> kills;
  std::vector<std::function<void()>> resumes;
  for (const auto& [alias, loaded] : console.read_databases()) {
    const auto target = next.shards.find(alias);
    const auto current = std::ranges::find_if(shards, [&](const auto& shard) {
      return loaded.address == shard.second ||
             loaded.address.database == format_pool_name(shard.first);
    });
    if (target == next.shards.end() || current == shards.end() ||
        !type_oids.differ(current->first, target->second)) {
      continue;
    }
    spdlog::info(
        "disconnecting the clients of alias {}, because {} and {} have different type OIDs "
        "[router.type-oids]",
        alias, current->first, target->second);
    // KILL also pauses the alias.
    kills.emplace_back([&console, alias] {
      console.run("KILL " + quote_name(alias));
      hit_failpoint("router-clients-killed");
    });
    if (!loaded.is_paused) {
      resumes.emplace_back([&console, alias] { console.resume(alias); });
    }
  }
  std::vector<std::function<void()>> steps = std::move(kills);
  steps.push_back(reload);
  steps.append_range(resumes);
  run_for_each(steps, [](const auto& step) { step(); });
}

}  // namespace pgreshard
