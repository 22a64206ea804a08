#include "operations/install/uninstall.hpp"

#include <fmt/format.h>

#include <list>
#include <map>
#include <span>

#include "core/directory/moves/moves.hpp"
#include "core/directory/routes/routes.hpp"
#include "core/directory/rules/published_rules.hpp"
#include "cutover/fence/fences.hpp"
#include "cutover/fence/guards.hpp"
#include "mover/shared/shared_row_stream.hpp"
#include "operations/install/install_format.hpp"
#include "operations/install/steps.hpp"
#include "operations/mirror/mirror_setup.hpp"
#include "operations/sampling/sample_publications.hpp"
#include "operations/sql/outside_dependents.hpp"
#include "operations/sql/query_servers.hpp"

namespace pgreshard {
namespace {

bool holds_directory(Session& shard) {
  return !shard.run("SELECT to_regclass('pgreshard.fleet')").front().is_null(0);
}

void find_live_moves(Directory& directory, const std::string& shard, Problems& problems) {
  for (const Move& move : load_live_moves(directory)) {
    if (shard.empty() || move.source == shard || move.destination == shard) {
      problems.push_back(
          {"moves", fmt::format("move {}", move.id.value),
           fmt::format("from {} to {} is in stage {}", move.source, move.destination,
                       get_stage_name(move.stage())),
           "let it finish, or end it with `pgreshard abort` or `pgreshard cleanup`"});
    }
  }
}

void find_mirror_slots(Directory& directory, Problems& problems) {
  if (find_mirror(directory)) {
    problems.push_back({"mirror", "the mirror", "has a replication slot on each shard",
                        "run `pgreshard mirror --stop`"});
  }
}

// Returns the reasons for which the fleet still needs a shard that is to be uninstalled alone.
void find_duties(Directory& directory, Session& shard, Problems& problems) {
  if (shard.name() == directory.installation().home || holds_directory(shard)) {
    problems.push_back({"home", "shard " + shard.name(), "is home, or holds the directory",
                        "uninstall the whole fleet, without --shard"});
    return;
  }
  const Tenants served = find_tenants_routed_to(directory, shard.name());
  if (!served.empty()) {
    problems.push_back({"tenants", "shard " + shard.name(), "still serves " + describe(served),
                        "move its tenants to other shards first"});
  }
}

void find_redirects(Session& shard, Problems& problems) {
  if (!shard.run("SELECT FROM pgreshard.guards WHERE route_epoch > 0 LIMIT 1").empty()) {
    problems.push_back({"fences", "shard " + shard.name(),
                        "has seen tenants move, and without its fence it would accept the writes "
                        "of a client with a stale route",
                        "make sure that there is no such client, then add --drop-fences"});
  }
}

void drop_query_servers(const Endpoint& home_endpoint, const std::string& shard, Steps& steps) {
  Session home(home_endpoint);
  for (const Row server : home.query(std::string(sql::query_servers), {shard})) {
    steps.apply(home, {{"drop the foreign server " + server.text(0), "",
                        fmt::format("DROP SERVER {} CASCADE", server.view(0))}});
  }
}

// A guard names the shard that its tenant left for, even if the tenant has moved again since. A
// client that follows redirects would reach `retired`, so those guards get the current route.
void update_redirects(Directory& directory, Session& shard, const std::string& retired,
                      Steps& steps) {
  Tenants tenants;
  for (const Row row : shard.query(
           "SELECT tenant FROM pgreshard.guards WHERE state = 'away' AND owner = $1", {retired})) {
    tenants.emplace_back(row.text(0));
  }
  if (tenants.empty()) {
    return;
  }
  std::map<std::pair<std::string, Epoch>, Tenants> tenants_by_route;
  for (const Route& route : find_routes(directory, tenants)) {
    if (route.write != shard.name()) {
      tenants_by_route[{route.write, route.epoch}].push_back(route.tenant);
    }
  }
  steps.take({shard.name(), "update the redirects that lead to " + retired, ""}, [&] {
    for (const auto& [route, group] : tenants_by_route) {
      change_guards(shard, group,
                    {{GuardState::away}, GuardState::away, route.second, route.first});
    }
  });
}

void update_other_shards(const Config& config, Directory& directory, const std::string& retired,
                         Steps& steps) {
  for (const ShardConfig& endpoint : config.shards) {
    if (endpoint.name == retired) {
      continue;
    }
    Session shard(endpoint);
    if (read_shard_record(shard, directory.installation()).format != 0) {
      update_redirects(directory, shard, retired, steps);
    }
  }
}

// `check --sample-writes` also runs before install, so this does not depend on an installation.
void drop_orphaned_samples(std::span<const ShardConfig> endpoints, Steps& steps) {
  for (const ShardConfig& endpoint : endpoints) {
    Session shard(endpoint);
    steps.apply(shard, plan_orphaned_sample_cleanup(shard));
  }
}

}  // namespace

void find_dependents(Session& session, Problems& problems) {
  for (const Row row : session.run(std::string(sql::outside_dependents))) {
    problems.push_back({"dependents", fmt::format("{} on {}", row.view(0), session.name()),
                        "uses schema pgreshard, and cannot exist without it",
                        "change or drop it first"});
  }
}

Actions uninstall_fleet(const Config& config, const UninstallRequest& request) {
  const bool whole_fleet = request.shard.empty();
  Directory directory(config);
  const std::optional<Installation> installation = directory.find_installation();
  Session directory_session(config.directory.value_or(config.default_home()));
  Problems problems;
  std::list<Session> shards;
  const std::span<const ShardConfig> endpoints =
      whole_fleet ? std::span(config.shards) : std::span(&config.shard(request.shard), 1);
  for (const ShardConfig& endpoint : endpoints) {
    Session shard(endpoint);
    if (read_shard_record(shard, installation).format == 0) {
      continue;
    }
    if (!whole_fleet) {
      find_duties(directory, shard, problems);
    }
    if (!request.drop_fences) {
      find_redirects(shard, problems);
    }
    if (!holds_directory(shard)) {
      find_dependents(shard, problems);
    }
    shards.push_back(std::move(shard));
  }
  Steps steps(request.dry_run);
  if (!installation) {
    drop_orphaned_samples(endpoints, steps);
    return steps.actions();
  }
  find_live_moves(directory, request.shard, problems);
  if (whole_fleet) {
    find_dependents(directory_session, problems);
    find_mirror_slots(directory, problems);
  }
  refuse_on_errors(problems);

  drop_orphaned_samples(endpoints, steps);
  if (!whole_fleet) {
    update_other_shards(config, directory, request.shard, steps);
  }
  drop_query_servers(config.shard(installation->home), request.shard, steps);
  stop_mirror(config, directory, steps, request.shard);
  if (std::optional<RuleDocument> published = find_published_rules(directory);
      published && published->shards.erase(request.shard) > 0) {
    steps.take({"directory", "publish the shards without " + request.shard},
               [&] { publish_rules(directory, *published); });
  }
  const SchemaChanges drop_schema{{"drop schema pgreshard", "", "DROP SCHEMA pgreshard CASCADE"}};
  for (Session& shard : shards) {
    steps.apply(shard, plan_fence_changes(shard, ShardingSchema{}, false));
    if (!request.dry_run) {
      drop_shared_row_publications(shard, *installation, true);
    }
    if (!holds_directory(shard)) {
      steps.apply(shard, drop_schema);
    }
  }
  // Last, so that a run that is killed can be repeated.
  if (whole_fleet) {
    steps.apply(directory_session, drop_schema);
  }
  return steps.actions();
}

}  // namespace pgreshard
