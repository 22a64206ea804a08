#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "cli/output/output.hpp"
#include "cli/output/terminal.hpp"
#include "cli/sampling_options.hpp"

namespace pgreshard {
namespace {

std::string format_percentiles(const std::optional<Percentiles>& values) {
  return values ? fmt::format("{:.1f}/{:.1f}/{:.1f}", values->p50, values->p95, values->p99) : "-";
}

std::string format_shards_table(const FleetLoad& load) {
  std::vector<std::vector<std::string>> rows{
      {"SHARD", "TENANTS", "BYTES", "ON DISK", "WRITES/S", "WAITING", "PROBE MS", "STATEMENT MS"}};
  std::string notes =
      "Latencies are p50/p95/p99: of a probe's round trips from here, and of the ages of the "
      "statements that were seen running.\n";
  for (const ShardLoad& shard : load.shards) {
    if (!shard.error.empty()) {
      rows.push_back({shard.name, "?"});
      notes += fmt::format("Cannot measure {}: {}\n", shard.name, shard.error);
      continue;
    }
    const Activity& activity = shard.activity;
    rows.push_back({shard.name, std::to_string(shard.tenants.size()),
                    format_bytes(std::llround(shard.bytes)), format_bytes(activity.disk_bytes),
                    fmt::format("{:.0f}", activity.writes_per_second),
                    fmt::format("{:.1f}", activity.waiting), format_percentiles(activity.probe_ms),
                    format_percentiles(activity.statement_ms)});
  }
  for (const HotSpot& spot : load.find_hot_spots()) {
    notes += fmt::format("Hot spot: {} {}.\n", spot.shard, spot.reason);
  }
  return format_table(rows) + notes;
}

std::string format_tenant_loads_table(const std::string& heading,
                                      const std::vector<TenantLoad>& tenants, bool with_writes) {
  std::vector<std::vector<std::string>> rows{
      {heading, "SHARD", "BYTES", "ERROR", with_writes ? "WRITES/S" : ""}};
  for (const TenantLoad& each : tenants) {
    rows.push_back(
        {each.tenant.text, each.shard, format_bytes(std::llround(each.size.bytes)),
         each.size.error == 0 ? "exact" : "+-" + format_bytes(std::llround(each.size.error)),
         with_writes ? fmt::format("{:.1f}", each.writes_per_second) : ""});
  }
  return tenants.empty() ? "" : "\n" + format_table(rows);
}

class ShardsCommand : public Command {
 public:
  [[nodiscard]] Help help() const override {
    return {"shards", "Show each shard's size and load, and the largest and hottest tenants",
            "pgreshard shards --sample-writes 5s"};
  }

  std::vector<Option> options() override {
    return {
        sampling_.make_exact_option(),
        sampling_.make_writes_option(),
        {"--period", "How long to watch the write rate and the latency (default: 1s)", &period_},
        {"--top", "How many tenants to list (default: 10)", &top_}};
  }

  ExitCode run(const Invocation& invocation) override {
    if (top_ < 0) {
      throw UsageError("--top takes a number of tenants, not below 0");
    }
    LoadRequest request = sampling_.request();
    request.watch = read_period("--period", period_);
    show_progress({.activity = "measuring the shards"});
    const FleetLoad load = measure_fleet(invocation.load_config(), request);
    const auto top = static_cast<std::size_t>(top_);
    const bool sampled = request.sample_writes.has_value();
    invocation.print(serialize_fleet_load(load, top),
                     format_shards_table(load) +
                         format_tenant_loads_table("LARGEST", load.largest(top), sampled) +
                         (sampled ? format_tenant_loads_table("HOTTEST", load.hottest(top), true)
                                  : "\nFor the hottest tenants, add --sample-writes 5s."));
    const bool complete = std::ranges::all_of(
        load.shards, [](const ShardLoad& shard) { return shard.error.empty(); });
    if (load.has_permanent_error()) {
      return ExitCode::problem_found;
    }
    return complete ? ExitCode::done : ExitCode::unfinished;
  }

 private:
  SamplingOptions sampling_;
  std::string period_ = "1s";
  int top_ = 10;
};

const RegisterCommand<ShardsCommand> kShards;

}  // namespace

}  // namespace pgreshard
