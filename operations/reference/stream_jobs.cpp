#include "operations/reference/stream_jobs.hpp"

#include "core/directory/budget/server_limits.hpp"
#include "core/directory/routes/routes.hpp"
#include "mover/shared/shared_row_stream.hpp"
#include "mover/shared/shared_rows.hpp"

namespace pgreshard {
namespace {

constexpr Duration kStreamRestartDelay{500};
// The walsender, and the three of a SharedOrigin.
constexpr int kOriginConnections = 4;
// The writer, and one while it compares.
constexpr int kCopyConnections = 2;

void run_stream_to_shards(const Config& config, const std::optional<TenantId>& base) {
  Directory directory(config);
  SharedRowStreamConfig stream{
      base ? find_routes(directory, {*base}).front().write : config.default_home().name, base};
  for (const ShardConfig& shard : config.shards) {
    if (shard.name != stream.origin) {
      stream.targets.push_back({shard});
    }
  }
  run_shared_row_stream(config, directory.installation(), stream);
}

}  // namespace

void start_shared_row_streams(const Config& config, const Splits& splits, JobPool& jobs) {
  if (has_reference_rules(config)) {
    jobs.start("streaming the reference rows", kStreamRestartDelay,
               [&config] { run_stream_to_shards(config, std::nullopt); });
  }
  for (const Split& split : splits) {
    jobs.start("streaming the parent rows of " + describe(Tenants{split.tenant}),
               kStreamRestartDelay,
               [&config, base = split.tenant] { run_stream_to_shards(config, base); });
  }
}

// A split tenant's base can move to any shard.
ConnectionDemand get_shared_row_demand(const Config& config, const Splits& splits) {
  ConnectionDemand demand;
  for (const ShardConfig& shard : config.shards) {
    const int for_references =
        shard.name == config.default_home().name ? kOriginConnections : kCopyConnections;
    demand.add(get_server_name(config, shard),
               (has_reference_rules(config) ? for_references : 0) +
                   (kOriginConnections * static_cast<int>(splits.size())));
  }
  return demand;
}

void start_mirrored_reference_stream(const Config& config, const Endpoint& mirror, JobPool& jobs) {
  if (std::ranges::contains(config.tenancy.tables, TableRole::reference, &TableRule::role)) {
    jobs.start("streaming the mirror's reference tables", kStreamRestartDelay, [&config, &mirror] {
      Directory directory(config);
      run_shared_row_stream(config, directory.installation(),
                            {config.default_home().name, std::nullopt, {{mirror, true}}});
    });
  }
}

}  // namespace pgreshard
