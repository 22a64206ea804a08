#include "cutover/protocol/lost_shard.hpp"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <algorithm>

#include "core/directory/routes/attempts.hpp"
#include "core/directory/routes/routes.hpp"
#include "core/util/system/failpoint.hpp"
#include "cutover/fence/guards.hpp"
#include "cutover/protocol/recovery.hpp"
#include "cutover/protocol/suspend_guard.hpp"
#include "cutover/protocol/watchdog_process.hpp"
#include "cutover/routers/routers.hpp"

namespace pgreshard {
namespace {

std::map<std::pair<std::string, Epoch>, Tenants> group_by_route(Directory& directory,
                                                                const Tenants& tenants) {
  std::map<std::pair<std::string, Epoch>, Tenants> groups;
  for (const Route& route : find_routes(directory, tenants)) {
    groups[{route.write, route.epoch}].push_back(route.tenant);
  }
  return groups;
}

Session connect_to_shard(const Config& config, Directory& directory, const std::string& name) {
  Session shard(config.shard(name));
  shard.run(build_shard_identity_check(name, directory.installation().fleet));
  return shard;
}

}  // namespace

void serve_from_survivor(const Config& config, Directory& directory, const Tenants& tenants,
                         const std::string& survivor) {
  using enum GuardState;
  Session shard = connect_to_shard(config, directory, survivor);
  const std::map<TenantId, Guard> guards = read_guards(shard, tenants);
  Tenants served;
  for (const Route& route : find_routes(directory, tenants)) {
    const Guard& guard = guards.at(route.tenant);
    const Tenants one{route.tenant};
    if (route.write != survivor) {
      continue;
    }
    if (guard.state == arriving && guard.epoch == route.epoch) {
      open_guards(shard, one, route.epoch);
    } else if (guard.state == closed &&
               has_recorded_attempt(directory, route.tenant, guard.epoch)) {
      // The other shard can be open only if the directory has lost a committed route.
      reopen_source(shard, begin_attempt(directory, one, survivor), Arming());
    } else if (guard.state != open && guard.state != armed) {
      continue;
    }
    served.push_back(route.tenant);
  }
  if (!served.empty()) {
    spdlog::info("{} serves {}, although the other shard is down", survivor, describe(served));
    Routers(config, directory).release(served);
  }
}

void take_from_lost_shard(const Config& config, Directory& directory, const Tenants& tenants,
                          const std::string& lost, const std::string& new_owner) {
  using enum GuardState;
  Session shard = connect_to_shard(config, directory, new_owner);
  const Attempt attempt = begin_attempt(directory, tenants, lost);
  if (!attempt.tenants.empty()) {
    WatchdogProcess::get_instance().register_attempt(
        config, {attempt.tenants, attempt.epoch, lost, new_owner, true});
  }
  const SuspendGuard defer_suspend;
  if (change_guards(shard, attempt.tenants,
                    {{away, incoming, arriving, closed}, arriving, attempt.epoch}) <
          attempt.tenants.size() ||
      !commit_with_pending_fence(directory, attempt, new_owner, lost)) {
    throw RetryableError("move.concurrent",
                         fmt::format("another process is cutting over {}", describe(tenants)));
  }
  // If the lost shard is reachable after all, it must be fenced before the new owner opens.
  fence_returned_shards(config, directory);
  hit_failpoint("lost-shard-fenced");
  for (const auto& [route, group] : group_by_route(directory, tenants)) {
    if (route.first == new_owner) {
      open_guards(shard, group, route.second);
    }
  }
  reopen_source(shard, begin_attempt(directory, tenants, new_owner), Arming());
  return_reads(directory, tenants, lost);
  refresh_fence(shard);
  Routers(config, directory).release(tenants);
  WatchdogProcess::get_instance().unregister_attempts(tenants);
}

std::size_t fence_returned_shards(const Config& config, Directory& directory) {
  std::size_t fenced = 0;
  for (const auto& [name, tenants] : load_pending_fences(directory)) {
    if (std::ranges::none_of(config.shards, [&lost = name](const ShardConfig& shard) {
          return shard.name == lost;
        })) {
      continue;
    }
    try {
      Session shard = connect_to_shard(config, directory, name);
      for (const auto& [route, group] : group_by_route(directory, tenants)) {
        if (route.first != name) {
          redirect_tenants(shard, group, route.first, route.second);
        }
      }
    } catch (const ConnectionLost& error) {
      spdlog::debug("{}", error.what());
      continue;
    } catch (const SqlError& error) {
      // For example, an empty database has replaced the shard. That must not block other work.
      spdlog::warn("cannot fence {}: {}", name, error.what());
      continue;
    }
    clear_pending_fences(directory, name, tenants);
    spdlog::warn(
        "{} is reachable, and now refuses the writes of {}; their discarded rows are "
        "still there",
        name, describe(tenants));
    fenced += tenants.size();
  }
  return fenced;
}

}  // namespace pgreshard
