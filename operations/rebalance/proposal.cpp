#include "operations/rebalance/proposal.hpp"

#include <algorithm>

#include "core/directory/moves/moves.hpp"
#include "core/directory/routes/splits.hpp"
#include "mover/split/part_moves.hpp"
#include "operations/rebalance/deleted_tenants.hpp"
#include "operations/rebalance/fleet_placement.hpp"

namespace pgreshard {
namespace {

// For the estimate, on the low side of what the benchmarks reach.
constexpr std::int64_t kAssumedRate = 30 * kMegabyte;
constexpr double kSecondsForTenant = 0.03;
constexpr double kSecondsForWave = 2;

using LoadsByTenant = std::map<TenantId, const TenantLoad*>;

// The tenants of one group that are not on its shard yet.
struct Shipment {
  std::vector<const TenantLoad*> tenants;
  std::string to;
  double bytes = 0;
};

std::map<TenantId, std::string> find_moving_tenants(Directory& directory) {
  std::map<TenantId, std::string> bound_for;
  for (const Move& move : load_live_moves(directory)) {
    for (const TenantState& part : move.tenants) {
      if (is_copying(part.stage) && !part.is_reverse_replication) {
        bound_for[part.tenant] = part.goal == Stage::aborted ? move.source : move.destination;
      }
    }
  }
  return bound_for;
}

void drain_shards(const Config& config, const std::vector<std::string>& drained,
                  PlacementTask& task) {
  const auto is_drained = [&](const ShardCapacity& shard) {
    return std::ranges::contains(drained, shard.name);
  };
  for (ShardCapacity& shard : task.shards) {
    shard.weight = is_drained(shard) ? 0 : shard.weight;
  }
  for (TenantGroup& tenant_group : task.tenant_groups) {
    const ShardCapacity& shard = task.shards[tenant_group.shard.value_or(0)];
    if (tenant_group.fixed && is_drained(shard)) {
      throw PreconditionError(Problem{
          "placement.cannot-drain", "shard " + shard.name,
          "is dedicated to, or is receiving, " + describe(tenant_group.tenants),
          "take its `dedicated` out of " + config.path + ", and finish or abort the moves to it"});
    }
    tenant_group.fixed = !is_drained(shard);
  }
}

std::vector<Shipment> choose_shipments(const PlacementTask& task, const LoadsByTenant& loads,
                                       const std::map<TenantId, std::string>& under_way,
                                       const PlanRequest& request) {
  const Assignment assignment = assign_shards(task);
  std::vector<Shipment> shipments;
  for (std::size_t i = 0; i < assignment.size(); ++i) {
    Shipment shipment{{}, task.shards[assignment[i]].name};
    for (const TenantId& tenant : task.tenant_groups[i].tenants) {
      if (const TenantLoad* load = loads.at(tenant);
          load->shard != shipment.to && !under_way.contains(tenant)) {
        shipment.tenants.push_back(load);
        shipment.bytes += load->size.bytes;
      }
    }
    const auto is_asked_for = [&](const TenantLoad* load) {
      return request.drain.empty() || std::ranges::contains(request.drain, load->shard);
    };
    if (std::ranges::any_of(shipment.tenants, is_asked_for)) {
      shipments.push_back(std::move(shipment));
    }
  }
  std::ranges::stable_sort(shipments, {}, [&](const Shipment& shipment) {
    return request.largest_first ? -shipment.bytes : shipment.bytes;
  });
  std::size_t room = request.limit.value_or(loads.size());
  std::erase_if(shipments, [&](const Shipment& shipment) {
    const bool fits = shipment.tenants.size() <= room;
    room -= fits ? shipment.tenants.size() : 0;
    return !fits;
  });
  return shipments;
}

// Keeps the order, and never separates the tenants of a group that come from one shard.
std::vector<PlannedMove> group_into_moves(const std::vector<Shipment>& shipments,
                                          const MoveConfig& limits) {
  struct Filling {
    std::size_t wave = 0;
    double bytes = 0;
  };
  std::vector<PlannedMove> waves;
  std::map<std::pair<std::string, std::string>, Filling> open;
  for (const Shipment& shipment : shipments) {
    std::map<std::string, Tenants> by_source;
    for (const TenantLoad* load : shipment.tenants) {
      by_source[load->shard].push_back(load->tenant);
    }
    for (const auto& [from, tenants] : by_source) {
      const auto [entry, fresh] = open.try_emplace({from, shipment.to});
      Filling& filling = entry->second;
      if (fresh || filling.bytes + shipment.bytes > static_cast<double>(limits.wave_size) ||
          std::ssize(waves[filling.wave].tenants) + std::ssize(tenants) > limits.wave_tenants) {
        filling = {waves.size()};
        waves.push_back({from, shipment.to});
      }
      filling.bytes += shipment.bytes;
      Tenants& members = waves[filling.wave].tenants;
      members.append_range(tenants);
    }
  }
  return waves;
}

// Each byte is read twice, to copy and to verify it. The busiest shard sets the time.
std::chrono::duration<double> estimate_time(const Config& config, const Proposal& proposal) {
  std::map<std::string, double> shared_out;
  double longest = 0;
  for (const PlannedMove& wave : proposal.plan.waves) {
    double seconds = kSecondsForWave;
    for (const TenantId& tenant : wave.tenants) {
      seconds += kSecondsForTenant +
                 2 * proposal.bytes.at(tenant) / static_cast<double>(proposal.bytes_per_second);
    }
    for (const std::string& shard : {wave.from, wave.to}) {
      shared_out[shard] += seconds / config.shard(shard).max_moves;
      longest = std::max({longest, seconds, shared_out[shard]});
    }
  }
  return std::chrono::duration<double>(longest);
}

std::map<std::string, ShardTotals> sum_by_shard(const std::vector<TenantLoad>& tenants,
                                                const std::map<TenantId, std::string>& bound_for) {
  std::map<std::string, ShardTotals> totals;
  for (const TenantLoad& each : tenants) {
    const auto moved = bound_for.find(each.tenant);
    ShardTotals& total = totals[moved == bound_for.end() ? each.shard : moved->second];
    ++total.tenants;
    total.bytes += each.size.bytes;
    total.writes_per_second += each.writes_per_second;
  }
  return totals;
}

// The rule has fitted all tenants, but --limit may keep an arrival and cut the departures.
void require_capacity(const Config& config, const Proposal& proposal) {
  for (const PlannedMove& wave : proposal.plan.waves) {
    const std::optional<std::int64_t> capacity = config.shard(wave.to).capacity;
    const std::int64_t bytes = std::llround(proposal.after.at(wave.to).bytes);
    if (capacity && bytes > *capacity) {
      throw PreconditionError(
          Problem{"capacity.exceeded", "shard " + wave.to,
                  fmt::format("would hold {} after this part of the plan, but has room for {}",
                              format_bytes(bytes), format_bytes(*capacity)),
                  "raise --limit or change --order, so that its other tenants leave too"});
    }
  }
}

// A rule knows nothing of buckets, and might gather what was split on purpose.
void pin_split_tenants(const Splits& splits, PlacementTask& task) {
  for (TenantGroup& tenant_group : task.tenant_groups) {
    tenant_group.fixed =
        tenant_group.fixed || !find_split_tenants(splits, tenant_group.tenants).empty();
  }
}

// Leaves the tenants that fit on no shard where they are, unless that shard is to be emptied.
Problems set_giants_aside(const Splits& splits, PlacementTask& task) {
  Problems advice;
  std::vector<std::string> open_shards;
  double roomiest = 0;
  for (const ShardCapacity& shard : task.shards) {
    if (shard.weight > 0) {
      open_shards.push_back(shard.name);
      roomiest = std::max(roomiest, static_cast<double>(shard.capacity.value_or(INT64_MAX)));
    }
  }
  for (TenantGroup& tenant_group : task.tenant_groups) {
    const ShardCapacity& own = task.shards[tenant_group.shard.value_or(0)];
    const bool fits_own =
        tenant_group.fixed &&
        tenant_group.bytes <= static_cast<double>(own.capacity.value_or(INT64_MAX));
    if (tenant_group.bytes <= roomiest || fits_own || open_shards.empty() ||
        tenant_group.tenants.size() > 1 ||
        find_split(splits, tenant_group.tenants.front()) != nullptr) {
      continue;
    }
    tenant_group.fixed = tenant_group.fixed || own.weight > 0;
    advice.push_back(
        {"capacity.oversized-tenant", describe(tenant_group.tenants),
         fmt::format("has {}, and fits on no shard",
                     format_bytes(std::llround(tenant_group.bytes))),
         fmt::format(
             "split it; start with `pgreshard split {} --by TABLE.COLUMN --to {} --dry-run`",
             tenant_group.tenants.front().text, fmt::join(open_shards, ",")),
         tenant_group.fixed ? Problem::Severity::warning : Problem::Severity::error});
  }
  refuse_on_errors(advice);
  return advice;
}

// A tenant that `place` has routed may still get its first row, so it leaves a shard that is being
// emptied. One that has moved has had rows.
bool must_leave_empty(const Config& config, Directory& directory, const PlanRequest& request,
                      const TenantLoad& tenant) {
  return (std::ranges::contains(request.drain, tenant.shard) ||
          config.shard(tenant.shard).weight <= 0) &&
         load_moves_of_tenants(directory, {tenant.tenant}).empty();
}

// Removes the deleted tenants from `tenants`. Logs and returns a warning if there are any.
Problems exclude_deleted_tenants(const Config& config, Directory& directory,
                                 const PlanRequest& request,
                                 const std::map<TenantId, std::string>& under_way,
                                 std::vector<TenantLoad>& tenants) {
  Tenants candidates;
  for (const TenantLoad& each : tenants) {
    if (each.size.bytes <= 0 && !under_way.contains(each.tenant)) {
      candidates.push_back(each.tenant);
    }
  }
  Tenants deleted = find_deleted_tenants(config, directory, find_routes(directory, candidates));
  for (const TenantLoad& each : tenants) {
    if (std::binary_search(deleted.begin(), deleted.end(), each.tenant) &&
        must_leave_empty(config, directory, request, each)) {
      std::erase(deleted, each.tenant);
    }
  }
  if (deleted.empty()) {
    return {};
  }
  std::erase_if(tenants, [&](const TenantLoad& each) {
    return std::binary_search(deleted.begin(), deleted.end(), each.tenant);
  });
  Problems advice{{"placement.deleted-tenants", describe(deleted),
                   "no rows, so left out of the plan",
                   "`pgreshard cleanup TENANT --now` removes the route of a deleted tenant",
                   Problem::Severity::warning}};
  refuse_on_errors(advice);
  return advice;
}

PlacementTask build_plan_task(const Config& config, const FleetLoad& fleet,
                              const std::vector<TenantLoad>& tenants,
                              const std::map<TenantId, std::string>& under_way) {
  std::vector<Tenants> related;
  for (const ShardLoad& shard : fleet.shards) {
    related.append_range(shard.referencing_pairs);
  }
  Session home(config.default_home());
  PlacementTask task =
      build_placement_task(canonicalize_config_tenants(config, home, fleet.tenant_type), tenants,
                           std::move(related), under_way);
  task.numeric_tenants = fleet.tenant_type == "bigint";
  return task;
}

}  // namespace

Proposal propose_plan(const Config& config, const PlanRequest& request) {
  Directory directory(config);
  const std::optional<Installation> installation = directory.find_installation();
  std::map<TenantId, std::string> bound_for;
  if (installation) {
    bound_for = find_moving_tenants(directory);
  }
  const FleetLoad fleet = measure_fleet(config, request.load);
  fleet.require_complete();
  std::vector<TenantLoad> tenants = fleet.tenants();
  Problems advice = installation
                        ? exclude_deleted_tenants(config, directory, request, bound_for, tenants)
                        : Problems();
  LoadsByTenant loads;
  for (const TenantLoad& each : tenants) {
    loads[each.tenant] = &each;
  }
  PlacementTask task = build_plan_task(config, fleet, tenants, bound_for);
  const Splits splits = installation ? load_splits(directory) : Splits();
  if (request.drain.empty()) {
    pin_split_tenants(splits, task);
  } else {
    drain_shards(config, request.drain, task);
  }
  advice.append_range(set_giants_aside(splits, task));
  const std::vector<Shipment> shipments = choose_shipments(task, loads, bound_for, request);

  Proposal proposal{{installation ? installation->fleet : "", fleet.epoch,
                     group_into_moves(shipments, config.move)}};
  proposal.advice = advice;
  proposal.under_way = bound_for.size();
  for (const Shipment& shipment : shipments) {
    for (const TenantLoad* load : shipment.tenants) {
      proposal.bytes[load->tenant] = load->size.bytes;
      bound_for[load->tenant] = shipment.to;
    }
  }
  proposal.before = sum_by_shard(tenants, {});
  proposal.after = sum_by_shard(tenants, bound_for);
  if (request.limit) {
    require_capacity(config, proposal);
  }
  proposal.bytes_per_second =
      std::min(config.throttle.max_rate.value_or(kAssumedRate), kAssumedRate);
  proposal.estimate = estimate_time(config, proposal);
  return proposal;
}

}  // namespace pgreshard
