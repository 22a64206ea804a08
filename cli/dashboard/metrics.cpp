#include "cli/dashboard/metrics.hpp"

#include <prometheus/gauge.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <algorithm>

#include "cli/output/output.hpp"
#include "cli/output/reports/move_report.hpp"

namespace pgreshard {
namespace {

constexpr std::size_t kTenantsWithGauges = 10;

class Gauges {
 public:
  // Adds to the gauge `pgreshard_NAME` with these labels.
  template <typename Number>
  void add(const std::string& name, const std::string& help, prometheus::Labels labels,
           Number value) {
    // Prometheus rejects a whole page for one byte that is not UTF-8.
    for (auto& label : labels) {
      label.second = nlohmann::json::parse(format_json(label.second)).get<std::string>();
    }
    auto& family =
        prometheus::BuildGauge().Name("pgreshard_" + name).Help(help).Register(registry_);
    family.Add(labels).Increment(static_cast<double>(value));
  }

  [[nodiscard]] std::string text() const {
    return prometheus::TextSerializer().Serialize(registry_.Collect());
  }

 private:
  prometheus::Registry registry_;
};

void add_move_gauges(Gauges& gauges, const Move& move) {
  const prometheus::Labels labels{
      {"move", std::to_string(move.id.value)}, {"from", move.source}, {"to", move.destination}};
  const auto add_if_known = [&](const std::string& name, const std::string& help, double value) {
    if (value >= 0) {
      gauges.add("move_" + name, help, labels, value);
    }
  };
  add_if_known("running", "1 while a process runs the move.", move.holder.empty() ? 0 : 1);
  add_if_known("pause_seconds", "The longest pause of a tenant's writes.",
               get_max_pause_ms(move).value_or(-1) / 1000);
  if (!move.holder.empty()) {
    const MoveProgress& now = move.progress;
    add_if_known("waiting", "1 while something holds the move up.", now.waiting.empty() ? 0 : 1);
    add_if_known("progress_ratio", "How much of the present activity is done.", now.fraction);
    add_if_known("bytes_per_second", "The rate of the present activity.", now.bytes_per_second);
    add_if_known("lag_seconds", "How far the destination is behind.", now.lag_seconds);
    add_if_known("retained_wal_bytes", "The WAL that its slot keeps on the source.",
                 static_cast<double>(now.retained_wal));
  }
}

void add_verification_gauges(Gauges& gauges, const std::map<std::string, std::int64_t>& times) {
  std::int64_t latest = 0;
  for (const auto& [result, time] : times) {
    latest = std::max(latest, time);
  }
  for (const auto& [result, time] : times) {
    gauges.add("verify_result", "1 for the result of the last run.", {{"result", result}},
               time > 0 && time == latest);
  }
  if (times.at("clean") > 0) {
    gauges.add("verify_last_clean_timestamp_seconds", "When a run was last clean.", {},
               times.at("clean"));
  }
}

void add_directory_gauges(Gauges& gauges, const DirectoryView& view) {
  std::map<std::string, int> problems{{"alarm", 0}, {"blocked", 0},     {"lost-shard", 0},
                                      {"shard", 0}, {"shared-rows", 0}, {"unread-slot", 0},
                                      {"verify", 0}};
  for (const Problem& problem : view.problems) {
    ++problems[problem.get_check()];
  }
  for (const auto& [check, count] : problems) {
    gauges.add("problems", "The problems that need an operator.", {{"check", check}}, count);
  }
  std::map<Stage, int> tenants;
  for (const Move& move : view.moves) {
    for (const TenantState& part : move.tenants) {
      tenants[part.stage] += part.is_reverse_replication ? 0 : 1;
    }
    if (!has_ended(move.stage())) {
      add_move_gauges(gauges, move);
    }
  }
  for (int i = 0; i <= static_cast<int>(Stage::rolled_back); ++i) {
    const auto stage = static_cast<Stage>(i);
    gauges.add("tenants_in_stage", "Tenants in each stage, over all moves.",
               {{"stage", std::string(get_stage_name(stage))}}, tenants[stage]);
  }
  for (const auto& [shard, set_name, state] : view.shared_rows.copies) {
    const prometheus::Labels labels{{"rows", set_name}, {"shard", shard}};
    gauges.add("shared_rows_streaming", "1 while a stream writes the copy.", labels,
               state && state->is_streaming);
    if (state) {
      gauges.add("shared_rows_lag_seconds", "How far the copy is behind its origin.", labels,
                 std::chrono::duration<double>(state->lag).count());
    }
  }
  add_verification_gauges(gauges, view.last_verified);
}

// From the probe, which needs no directory and which a worker runs too.
void add_availability_gauges(Gauges& gauges, const ProbeView& probe, const FleetLoad& load) {
  for (const std::string& name : probe.shard_names) {
    const bool has_error = probe.probe.shard_errors.contains(name) ||
                           std::ranges::any_of(load.shards, [&](const ShardLoad& shard) {
                             return shard.name == name && !shard.error.empty();
                           });
    gauges.add("shard_up", "1 if the shard answers.", {{"shard", name}}, !has_error);
  }
}

void add_shard_gauges(Gauges& gauges, const FleetLoad& load) {
  for (const ShardLoad& shard : load.shards) {
    const prometheus::Labels labels{{"shard", shard.name}};

    if (shard.error.empty()) {
      const Activity& now = shard.activity;
      gauges.add("shard_tenants", "The tenants that it owns.", labels, shard.tenants.size());
      gauges.add("shard_bytes", "The estimated size of those tenants.", labels, shard.bytes);
      gauges.add("shard_disk_bytes", "The size of the database.", labels, now.disk_bytes);
      gauges.add("shard_writes_per_second", "Rows written.", labels, now.writes_per_second);
      gauges.add("shard_waiting_sessions", "Sessions that wait.", labels, now.waiting);
      gauges.add("shard_latency_seconds", "The median round trip.", labels,
                 now.probe_ms.p50 / 1000);
    }
  }
  for (const TenantLoad& each : load.largest(kTenantsWithGauges)) {
    gauges.add("tenant_bytes", "The estimated size of the largest tenants.",
               {{"tenant", each.tenant.text}, {"shard", each.shard}}, each.size.bytes);
  }
}

}  // namespace

WebPage create_metrics_page(const FleetWatch& watch) {
  // A stale value is omitted, so that Prometheus does not record it as current.
  return {"text/plain; version=0.0.4; charset=utf-8", [&watch](const std::string&) {
            Gauges gauges;
            const auto directory = watch.directory();
            gauges.add("directory_up", "1 if the directory answers.", {}, directory->is_current());
            if (directory->is_current()) {
              add_directory_gauges(gauges, *directory);
            }
            const auto shards = watch.shards();
            const FleetLoad no_load;
            const FleetLoad& load = shards->is_current() ? shards->load : no_load;
            if (const auto probe = watch.probe(); probe->is_current()) {
              add_availability_gauges(gauges, *probe, load);
            }
            add_shard_gauges(gauges, load);
            return gauges.text();
          }};
}

}  // namespace pgreshard
