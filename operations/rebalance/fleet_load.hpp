#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "core/config/config.hpp"
#include "planner/statistics/activity.hpp"
#include "planner/statistics/sizes.hpp"

namespace pgreshard {

// What each shard holds and how busy it is. docs/planning.md says how each figure is measured.

struct LoadRequest {
  std::optional<Duration> watch = std::chrono::seconds(1);  // for `activity`
  std::int64_t sample_bytes =
      kDefaultSampleBytes;                // of rows to read on each shard; 0 measures no tenant
  std::optional<Duration> sample_writes;  // takes a temporary slot; all else only reads
  bool find_links = false;
};

struct TenantLoad {
  TenantId tenant;
  std::string shard;
  TenantSize size;
  double writes_per_second = 0;  // 0 unless writes were sampled
};

struct ShardLoad {
  std::string name;
  double weight = 1;
  std::string error;  // why it could not be measured; all below is then empty
  std::string error_code;
  bool is_error_retryable = false;
  std::vector<TenantLoad> tenants;  // those that it owns, sorted
  double bytes = 0;                 // of those tenants
  double bytes_error = 0;           // two standard errors; 0 if every row was read
  Activity activity;
  bool has_move_writes = false;  // `activity` may count rows that a move copied or deleted
  std::vector<Tenants> referencing_pairs;  // tenants whose rows reference each other
};

struct HotSpot {
  std::string shard;
  std::string reason;  // "has 92% of the writes, 2.8 times its share"
};

struct FleetLoad {
  std::vector<ShardLoad> shards;  // in the configuration's order
  std::string tenant_type;        // empty if home could not be measured
  Epoch epoch;                    // the highest of any route

  [[nodiscard]] std::vector<TenantLoad> tenants() const;
  [[nodiscard]] std::vector<TenantLoad> largest(std::size_t count) const;
  [[nodiscard]] std::vector<TenantLoad> hottest(std::size_t count) const;
  // The shards with far more than their weight's share of the writes, the bytes or the waiting.
  // Rows that moves write make no hot spot.
  [[nodiscard]] std::vector<HotSpot> find_hot_spots() const;
  // Throws an Error that names each shard that could not be measured.
  void require_complete() const;
  [[nodiscard]] bool has_permanent_error() const;
};

// Measures all shards at once. Throws only if the directory cannot be read. Works before install.
FleetLoad measure_fleet(const Config& config, const LoadRequest& request);

// As `shards --json` prints it, with the `count` largest and hottest tenants.
nlohmann::json serialize_fleet_load(const FleetLoad& load, std::size_t count);

}  // namespace pgreshard
