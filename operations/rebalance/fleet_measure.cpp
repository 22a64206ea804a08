#include <algorithm>
#include <cmath>
#include <set>

#include "core/directory/moves/moves.hpp"
#include "core/directory/routes/routes.hpp"
#include "core/ownership/schema_reader.hpp"
#include "core/ownership/scope.hpp"
#include "core/util/system/parallel.hpp"
#include "operations/install/install_format.hpp"
#include "operations/install/install_schema.hpp"
#include "operations/install/install_tenants.hpp"
#include "operations/rebalance/fleet_load.hpp"
#include "planner/cross_tenant_references.hpp"
#include "planner/statistics/write_sample.hpp"
#include "planner/unlisted_shards.hpp"

namespace pgreshard {
namespace {

// A backend can take this long to report its writes to pg_stat_user_tables.
constexpr Duration kStatisticsDelay = std::chrono::seconds(10);

struct FleetRecord {
  std::optional<Installation> installation;
  std::vector<Route> routes;  // sorted
};

// Home also has the tenants that signed up without being placed, and not those that were deleted.
Tenants add_unrouted_tenants(const Config& config, const FleetRecord& record, Session& home,
                             const ShardingSchema& sharding_schema) {
  Tenants placed_here;
  Tenants elsewhere;
  for (const Route& route : record.routes) {
    if (route.epoch != Epoch{}) {
      (route.write == home.name() ? placed_here : elsewhere).push_back(route.tenant);
    }
  }
  const Tenants present =
      subtract(find_unguarded_tenants(home, config, sharding_schema, false), elsewhere);
  Tenants tenants;
  std::set_union(present.begin(), present.end(), placed_here.begin(), placed_here.end(),
                 std::back_inserter(tenants));
  return tenants;
}

void add_write_rates(const ShardConfig& shard, Session& session,
                     const ShardingSchema& sharding_schema, Duration period, ShardLoad& load) {
  std::map<std::string, double> rates =
      WriteSample(shard, period).compute_tenant_rates(session, sharding_schema);
  for (TenantLoad& tenant : load.tenants) {
    tenant.writes_per_second = rates[tenant.tenant.text];
  }
}

// The shards on which `moves` may have copied or deleted rows within the last `period`.
std::set<std::string> find_shards_with_move_writes(const std::vector<Move>& moves,
                                                   Duration period) {
  std::set<std::string> shards;
  for (const Move& move : moves) {
    for (const TenantState& part : move.tenants) {
      const bool is_recent = part.in_stage < period;
      if (move.has_stream || is_recent || part.is_aborting()) {
        shards.insert(move.destination);
      }
      if (part.stage == Stage::cleanup || (part.stage == Stage::done && is_recent)) {
        shards.insert(move.source);
      }
    }
  }
  return shards;
}

// Returns the shard's tenant type, if it read its tables.
std::string measure_shard(const Config& config, const FleetRecord& record,
                          const LoadRequest& request, ShardLoad& load) {
  const ShardConfig& shard = config.shard(load.name);
  Session session(shard);
  if (record.installation && record.installation->find(shard.name) != nullptr &&
      read_shard_record(session, record.installation).format == 0) {
    throw PermanentError("installed", "it is no longer installed",
                         "correct its url, or remove it from " + config.path);
  }
  if (request.watch) {
    load.activity = measure_activity(session, *request.watch);
  }
  const bool is_home = shard.name == config.default_home().name;
  if (!is_home && !has_application_tables(session, config.tenancy)) {
    return {};
  }
  const std::shared_ptr<const ShardingSchema> sharding_schema =
      read_sharding_schema(session, config);
  Tenants tenants =
      is_home ? add_unrouted_tenants(config, record, session, *sharding_schema) : Tenants{};
  for (const Route& route : record.routes) {
    if (!is_home && route.write == shard.name) {
      tenants.push_back(route.tenant);
    }
  }
  const std::vector<TenantSize> sizes =
      request.sample_bytes > 0
          ? measure_sizes(session, *sharding_schema, tenants, request.sample_bytes)
          : std::vector<TenantSize>(tenants.size());
  double variance = 0;
  for (std::size_t i = 0; i < tenants.size(); ++i) {
    load.tenants.push_back({tenants[i], shard.name, sizes[i]});
    load.bytes += sizes[i].bytes;
    variance += sizes[i].covariance;
  }
  load.bytes_error = 2 * std::sqrt(variance);
  if (request.sample_writes) {
    add_write_rates(shard, session, *sharding_schema, *request.sample_writes, load);
  }
  if (request.find_links && !tenants.empty()) {
    load.referencing_pairs = request.sample_bytes == kEveryRow
                                 ? find_referencing_pairs(session, Scope(sharding_schema, tenants))
                                 : sample_referencing_pairs(session, *sharding_schema);
  }
  return sharding_schema->tenant_type;
}

}  // namespace

FleetLoad measure_fleet(const Config& config, const LoadRequest& request) {
  Directory directory(config);
  FleetRecord record{directory.find_installation()};
  if (record.installation) {
    record.routes = load_all_routes(directory);
  }
  FleetLoad fleet{std::vector<ShardLoad>(config.shards.size())};
  for (const Route& route : record.routes) {
    fleet.epoch = std::max(fleet.epoch, route.epoch);
  }
  const Clock::time_point started = Clock::now();
  run_in_parallel(config.shards.size(), [&](std::size_t worker_index) {
    const ShardConfig& shard = config.shards[worker_index];
    ShardLoad load{shard.name, shard.weight};
    try {
      const std::string tenant_type = measure_shard(config, record, request, load);
      if (shard.name == config.default_home().name) {
        fleet.tenant_type = tenant_type;
      }
    } catch (const Interrupted&) {
      throw;
    } catch (const std::runtime_error& error) {
      const Problem problem = get_problems(error).front();
      load = {shard.name, shard.weight, describe(problem), problem.code, is_retryable(error)};
    }
    fleet.shards[worker_index] = std::move(load);
  });
  if (request.watch && record.installation) {
    const std::set<std::string> written = find_shards_with_move_writes(
        load_all_moves(directory),
        std::chrono::ceil<Duration>(Clock::now() - started) + kStatisticsDelay);
    for (ShardLoad& shard : fleet.shards) {
      shard.has_move_writes = written.contains(shard.name);
    }
  }
  for (const Problem& problem : find_unlisted_shards(config, directory)) {
    fleet.shards.push_back(
        {problem.object, 0, "it " + problem.cause + "; " + problem.remedy, problem.code});
  }
  return fleet;
}

}  // namespace pgreshard
