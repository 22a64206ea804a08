#include "mover/monitors/stale_owners.hpp"

#include <spdlog/spdlog.h>

#include "core/directory/moves/moves.hpp"
#include "core/directory/routes/routes.hpp"
#include "core/postgres/errors.hpp"
#include "cutover/fence/guards.hpp"
#include "mover/monitors/wal_limits.hpp"
#include "mover/shared/shared_row_stream.hpp"

namespace pgreshard {
namespace {

// A dump can be restored into a server that keeps running.
constexpr std::chrono::minutes kRestoreCheckInterval{1};

Problem make_stale_owner_problem(const std::string& shard, const TenantId& tenant) {
  return {"lost-commits", tenant.text,
          fmt::format("has left {0}, but {0} has lost the commits of that cutover. It may have "
                      "taken writes that the owner lacks",
                      shard),
          fmt::format("save those writes, then run `pgreshard verify {} --repair`", tenant.text)};
}

// The routes are read first, so a guard that a later cutover has opened is at a higher epoch.
std::vector<Route> find_wrongly_accepted_routes(Directory& directory, Session& shard) {
  std::vector<Route> routes = load_all_routes(directory);
  std::erase_if(routes, [&](const Route& route) { return route.write == shard.name(); });
  const std::map<TenantId, Guard> guards = read_guards(shard, get_tenants(routes));
  const bool is_home = shard.name() == directory.installation().home;
  std::erase_if(routes, [&](const Route& route) {
    const Guard& guard = guards.at(route.tenant);
    const bool accepts = guard.state == GuardState::open || guard.state == GuardState::armed ||
                         (guard.state == GuardState::none && is_home);
    return !accepts || guard.epoch >= route.epoch;
  });
  return routes;
}

// Those that write to the tenant's rows on the shard, or will delete them.
std::vector<MoveId> find_moves_with_copy(Directory& directory, const std::string& shard,
                                         const TenantId& tenant) {
  std::vector<MoveId> found;
  for (const Move& move : load_moves_of_tenants(directory, {tenant})) {
    const Stage stage = move.find(tenant)->stage;
    if (!has_ended(stage) && (move.source == shard || move.destination == shard)) {
      found.push_back(move.id);
    }
  }
  return found;
}

void fence_stale_owners(Directory& directory, Session& shard, Problems& problems) {
  using enum GuardState;
  for (const Route& route : find_wrongly_accepted_routes(directory, shard)) {
    const Tenants tenant{route.tenant};
    const std::vector<MoveId> moves = find_moves_with_copy(directory, shard.name(), route.tenant);
    if (change_guards(shard, tenant,
                      {{none, open, armed},
                       moves.empty() ? away : closed,
                       route.epoch,
                       moves.empty() ? std::optional(route.write) : std::nullopt}) == 0) {
      continue;
    }
    spdlog::warn("{} accepted the writes of {}, which lives on {}; it now refuses them",
                 shard.name(), describe(tenant), route.write);
    Problem problem = make_stale_owner_problem(shard.name(), route.tenant);
    for (const MoveId move : moves) {
      set_alarm(directory, move, tenant, problem.cause + "; " + problem.remedy);
    }
    if (!moves.empty()) {
      problem.object = describe(tenant);
      problems.push_back(std::move(problem));
    }
  }
}

}  // namespace

Problems StaleOwnerMonitor::check_shards(const Config& config) {
  Directory directory(config);
  Problems problems;
  unchecked_shards_.clear();
  for (const ShardConfig& endpoint : config.shards) {
    try {
      if (directory.installation().find(endpoint.name) == nullptr) {
        continue;
      }
      Session shard(endpoint);
      const std::string start = shard.run("SELECT pg_postmaster_start_time()").front().text(0);
      LastCheck& last = last_checks_[endpoint.name];
      if (last.server_start != start || Clock::now() >= last.next) {
        shard.run(build_shard_identity_check(endpoint.name, directory.installation().fleet));
        fence_stale_owners(directory, shard, problems);
        drop_ended_streams(directory, shard);
        drop_shared_row_publications(shard, directory.installation(), false);
        last = {start, Clock::now() + kRestoreCheckInterval};
      }
    } catch (const ConnectionLost& error) {
      unchecked_shards_[endpoint.name] = error.what();
    } catch (const SqlError& error) {
      spdlog::warn("cannot check the guards of {}: {}", endpoint.name, error.what());
      unchecked_shards_[endpoint.name] = error.what();
    }
  }
  return problems;
}

void release_stale_owners(const Config& config, Directory& directory, const Tenants& tenants) {
  for (const Route& route : find_routes(directory, tenants)) {
    const std::vector<Move> moves = load_moves_of_tenants(directory, {route.tenant});
    const auto stage = [&](const Move& move) { return move.find(route.tenant)->stage; };
    // A cutover closes guards too; its own recovery handles those.
    if (std::ranges::any_of(moves, [&](const Move& m) { return stage(m) == Stage::cutover; })) {
      continue;
    }
    for (const Move& move : moves) {
      for (const std::string& name : {move.source, move.destination}) {
        if (has_ended(stage(move)) || name == route.write) {
          continue;
        }
        Session shard(config.shard(name));
        const Guard guard = read_guards(shard, {route.tenant}).at(route.tenant);
        if (guard.claims_tenant() && guard.epoch <= route.epoch) {
          redirect_tenants(shard, {route.tenant}, route.write, route.epoch);
          set_alarm(directory, move.id, {route.tenant}, "");
        }
      }
    }
  }
}

Problems find_stale_owners(const Endpoint& shard, const Tenants& tenants) {
  Session session(shard);
  Problems problems;
  for (const auto& [tenant, guard] : read_guards(session, tenants)) {
    if (guard.claims_tenant() || guard.state == GuardState::none) {
      problems.push_back(make_stale_owner_problem(shard.name, tenant));
    }
  }
  return problems;
}

}  // namespace pgreshard
