#include "operations/rebalance/fleet_load.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <nlohmann/json.hpp>

namespace pgreshard {
namespace {

constexpr double kHotShare = 1.5;

struct HotMeasure {
  const char* name;
  double least;                                   // below which a shard is idle, whatever its share
  std::optional<double> (*of)(const ShardLoad&);  // nullopt excludes the shard from the comparison
};

// The server's counters do not tell a move's writes from the application's.
std::optional<double> get_application_write_rate(const ShardLoad& shard) {
  if (shard.tenants.empty()) {
    return 0;
  }
  return shard.has_move_writes ? std::nullopt : std::optional(shard.activity.writes_per_second);
}

constexpr std::array kHotMeasures{
    HotMeasure{"writes", 10, get_application_write_rate},
    HotMeasure{"waiting work", 2,
               [](const ShardLoad& shard) { return std::optional(shard.activity.waiting); }},
    HotMeasure{"bytes", 1, [](const ShardLoad& shard) { return std::optional(shard.bytes); }}};

std::vector<TenantLoad> select_top_tenants(
    const FleetLoad& load, std::size_t count,
    const std::function<double(const TenantLoad&)>& measure) {
  std::vector<TenantLoad> tenants = load.tenants();
  std::erase_if(tenants, [&](const TenantLoad& tenant) { return measure(tenant) <= 0; });
  std::vector<TenantLoad> foremost(std::min(count, tenants.size()));
  std::partial_sort_copy(
      tenants.begin(), tenants.end(), foremost.begin(), foremost.end(),
      [&](const auto& left, const auto& right) { return measure(left) > measure(right); });
  return foremost;
}

nlohmann::json serialize_percentiles(const std::optional<Percentiles>& values) {
  return values ? nlohmann::json{{"p50", values->p50}, {"p95", values->p95}, {"p99", values->p99}}
                : nlohmann::json();
}

nlohmann::json serialize_tenant_loads(const std::vector<TenantLoad>& tenants) {
  nlohmann::json list = nlohmann::json::array();
  for (const TenantLoad& each : tenants) {
    list.push_back({{"tenant", each.tenant.text},
                    {"shard", each.shard},
                    {"bytes", std::llround(each.size.bytes)},
                    {"bytes_error", std::llround(each.size.error)},
                    {"writes_per_second", each.writes_per_second}});
  }
  return list;
}

nlohmann::json serialize_shard_load(const ShardLoad& shard) {
  if (!shard.error.empty()) {
    return {{"name", shard.name}, {"reachable", false}, {"error", shard.error}};
  }
  return {{"name", shard.name},
          {"reachable", true},
          {"weight", shard.weight},
          {"tenants", shard.tenants.size()},
          {"bytes", std::llround(shard.bytes)},
          {"bytes_error", std::llround(shard.bytes_error)},
          {"disk_bytes", shard.activity.disk_bytes},
          {"writes_per_second", shard.activity.writes_per_second},
          {"has_move_writes", shard.has_move_writes},
          {"waiting", shard.activity.waiting},
          {"replica_lag_seconds", shard.activity.replica_lag_seconds},
          {"probe_ms", serialize_percentiles(shard.activity.probe_ms)},
          {"statement_ms", serialize_percentiles(shard.activity.statement_ms)}};
}

}  // namespace

std::vector<TenantLoad> FleetLoad::tenants() const {
  std::vector<TenantLoad> all;
  for (const ShardLoad& shard : shards) {
    all.append_range(shard.tenants);
  }
  return all;
}

std::vector<TenantLoad> FleetLoad::largest(std::size_t count) const {
  return select_top_tenants(*this, count,
                            [](const TenantLoad& tenant) { return tenant.size.bytes; });
}

std::vector<TenantLoad> FleetLoad::hottest(std::size_t count) const {
  return select_top_tenants(*this, count,
                            [](const TenantLoad& tenant) { return tenant.writes_per_second; });
}

std::vector<HotSpot> FleetLoad::find_hot_spots() const {
  std::vector<HotSpot> spots;
  for (const HotMeasure& measure : kHotMeasures) {
    double total = 0;
    double weights = 0;
    for (const ShardLoad& shard : shards) {
      if (const std::optional<double> value = measure.of(shard); value && shard.error.empty()) {
        total += *value;
        weights += shard.weight;
      }
    }
    for (const ShardLoad& shard : shards) {
      const double value = measure.of(shard).value_or(0);
      if (value < measure.least || shard.weight == 0) {
        continue;
      }
      const double share = value / total;
      if (const double times = share * weights / shard.weight; times >= kHotShare) {
        spots.push_back({shard.name, fmt::format("has {:.0f}% of the {}, {:.1f} times its share",
                                                 share * 100, measure.name, times)});
      }
    }
  }
  return spots;
}

void FleetLoad::require_complete() const {
  Problems problems;
  for (const ShardLoad& shard : shards) {
    if (!shard.error.empty()) {
      problems.push_back({shard.error_code, "cannot measure shard " + shard.name, shard.error});
    }
  }
  if (has_permanent_error()) {
    throw PreconditionError(problems);
  }
  if (!problems.empty()) {
    std::vector<std::string> causes;
    for (const Problem& problem : problems) {
      causes.push_back(problem.object + ": " + problem.cause);
    }
    throw RetryableError(problems.front().code, fmt::to_string(fmt::join(causes, "; ")));
  }
}

bool FleetLoad::has_permanent_error() const {
  return std::ranges::any_of(shards, [](const ShardLoad& shard) {
    return !shard.error.empty() && !shard.is_error_retryable;
  });
}

nlohmann::json serialize_fleet_load(const FleetLoad& load, std::size_t count) {
  nlohmann::json json{{"largest", serialize_tenant_loads(load.largest(count))},
                      {"hottest", serialize_tenant_loads(load.hottest(count))},
                      {"hot_spots", nlohmann::json::array()}};
  for (const ShardLoad& shard : load.shards) {
    json["shards"].push_back(serialize_shard_load(shard));
  }
  for (const HotSpot& spot : load.find_hot_spots()) {
    json["hot_spots"].push_back({{"shard", spot.shard}, {"reason", spot.reason}});
  }
  return json;
}

}  // namespace pgreshard
