#include "operations/rebalance/tenant_assignment.hpp"

#include <fmt/format.h>

#include "core/directory/moves/moves.hpp"
#include "core/directory/routes/attempts.hpp"
#include "core/ownership/fence_state.hpp"
#include "core/ownership/schema_reader.hpp"
#include "cutover/fence/guards.hpp"
#include "cutover/protocol/cutover_protocol.hpp"
#include "cutover/routers/routers.hpp"
#include "operations/install/install_format.hpp"
#include "operations/rebalance/empty_cutover.hpp"
#include "operations/rebalance/fleet_placement.hpp"

namespace pgreshard {
namespace {

// Only the shards' totals matter, which a small sample gives well.
constexpr std::int64_t kSignUpSample = 4 * kMegabyte;

// Tenants that have no rows yet count as typical ones, or a burst of sign-ups would share one
// shard.
std::vector<TenantLoad> list_tenants_with_new(const Config& config, const TenantId& newcomer) {
  const FleetLoad fleet =
      measure_fleet(config, {.watch = std::nullopt, .sample_bytes = kSignUpSample});
  fleet.require_complete();
  std::vector<TenantLoad> tenants = fleet.tenants();
  std::erase_if(tenants, [&](const TenantLoad& each) { return each.tenant == newcomer; });
  tenants.push_back({newcomer});
  std::vector<double> sizes;
  for (const TenantLoad& each : tenants) {
    if (each.size.bytes > 0) {
      sizes.push_back(each.size.bytes);
    }
  }
  std::sort(sizes.begin(), sizes.end());
  for (TenantLoad& each : tenants) {
    each.size.bytes =
        each.size.bytes > 0 || sizes.empty() ? each.size.bytes : sizes[(sizes.size() - 1) / 2];
  }
  return tenants;
}

std::string choose_shard_by_rule(const Config& typed, Directory& directory,
                                 const TenantId& tenant) {
  Session home(typed.default_home());
  const std::string type = read_shard_record(home, directory.installation()).tenant_type;
  const Config config = canonicalize_config_tenants(typed, home, type);
  PlacementTask task = build_placement_task(config, list_tenants_with_new(config, tenant), {}, {});
  task.numeric_tenants = type == "bigint";
  std::size_t own = 0;
  for (std::size_t i = 0; i < task.tenant_groups.size(); ++i) {
    TenantGroup& tenant_group = task.tenant_groups[i];
    tenant_group.fixed = tenant_group.shard.has_value();
    own = std::ranges::binary_search(tenant_group.tenants, tenant) ? i : own;
  }
  for (ShardCapacity& shard : task.shards) {
    shard.weight = directory.installation().find(shard.name) == nullptr ? 0 : shard.weight;
  }
  return task.shards[assign_shards(task)[own]].name;
}

// Finishes or invalidates the cutover of a killed `place`, whichever shard it had chosen.
void recover_earlier_attempts(const Config& config, Directory& directory, const TenantId& tenant) {
  const std::string& home = directory.installation().home;
  for (const ShardConfig& shard : config.shards) {
    if (shard.name != home && directory.installation().find(shard.name) != nullptr) {
      Session session(shard);
      if (read_guards(session, {tenant}).at(tenant).state != GuardState::none) {
        CutoverProtocol(config, directory, std::make_shared<ShardingSchema>(), home, shard.name, {})
            .recover({tenant});
      }
    }
  }
}

}  // namespace

TenantAssignment plan_tenant_assignment(const Config& config, Directory& directory,
                                        const TenantId& tenant, const std::string& expected) {
  const Route route = find_routes(directory, {tenant}).front();
  const std::vector<Move> moves = load_moves_of_tenants(directory, {tenant});
  const bool has_moves = std::ranges::any_of(
      moves, [&](const Move& move) { return move.find(tenant)->stage != Stage::aborted; });
  if (route.epoch != Epoch{} || has_moves) {
    if (!expected.empty() && expected != route.write) {
      throw PreconditionError(Problem{"place.already-routed", describe(Tenants{tenant}),
                                      "is not new: it lives on " + route.write,
                                      "use `pgreshard move`"});
    }
    return {tenant, route.write, has_moves};
  }
  TenantAssignment assignment{
      tenant, expected.empty() ? choose_shard_by_rule(config, directory, tenant) : expected};
  directory.installation().require(assignment.shard);
  for (const ShardConfig& shard : config.shards) {
    const bool stays_on_home = shard.name == assignment.shard && shard.name == route.write;
    if (!stays_on_home && directory.installation().find(shard.name) != nullptr) {
      Session session(shard);
      require_no_rows(session, read_sharding_schema(session, config), tenant);
      if (shard.name == assignment.shard) {
        refuse_on_errors(find_unmerged_table_problems(session));
      }
    }
  }
  return assignment;
}

Actions describe_tenant_assignment(const Config& config, const TenantAssignment& assignment) {
  const std::string who = describe(Tenants{assignment.tenant});
  const std::string& home = config.default_home().name;
  if (assignment.is_settled) {
    return {};
  }
  if (assignment.shard == home) {
    return {{home, fmt::format("record that it serves {}", who)}};
  }
  return {{assignment.shard,
           "build any index that a move has dropped, update the reference tables and raise the "
           "sequences",
           "SHARE to build an index; SHARE ROW EXCLUSIVE on each sequence, for a moment"},
          {home, fmt::format("hand the writes of {} to {}", who, assignment.shard),
           "the tenant's own advisory lock"}};
}

void assign_tenant(const Config& config, Directory& directory, const TenantAssignment& assignment,
                   Duration timeout) {
  if (assignment.is_settled) {
    return;
  }
  const Tenants tenants{assignment.tenant};
  const std::string& home = directory.installation().home;
  recover_earlier_attempts(config, directory, assignment.tenant);
  const Route route = find_routes(directory, tenants).front();
  if (route.epoch == Epoch{} && assignment.shard != home) {
    cut_over_empty_tenant(config, directory, route, assignment.shard, timeout);
  } else if (route.epoch == Epoch{}) {
    // The epoch makes the choice final, so that the same command again gives the same answer.
    record_tenants(directory, tenants, home, Epoch{});
    const Attempt attempt = begin_attempt(directory, tenants, home);
    Session session(config.shard(home));
    using enum GuardState;
    if (change_guards(session, attempt.tenants, {{none, open}, open, attempt.epoch, home}) > 0) {
      commit_route(directory, attempt, home);
    }
  }
  Routers(config, directory).repoint(tenants);
  if (const std::string owner = find_routes(directory, tenants).front().write;
      owner != assignment.shard) {
    throw RetryableError("move.concurrent", fmt::format("another process has placed {} on {}",
                                                        describe(tenants), owner));
  }
}

}  // namespace pgreshard
