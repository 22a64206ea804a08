#include "mover/replication/throttle.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/move_commands.hpp"
#include "cli/output/output.hpp"
#include "cli/sampling_options.hpp"
#include "core/config/yaml_value.hpp"
#include "core/directory/moves/work.hpp"

namespace pgreshard {
namespace {

std::string throttle_target(MoveId move) {
  return move == kWholeFleet ? "all moves" : fmt::format("move {}", move.value);
}

std::string format_rate(std::int64_t rate) {
  return rate > 0 ? format_bytes(rate) + "/s" : "none";
}

std::string describe_overrides(const ThrottleOverrides& overrides, bool reset) {
  std::vector<std::string> parts;
  if (reset) {
    parts.emplace_back("return to the configuration");
  }
  if (overrides.paused) {
    parts.emplace_back(*overrides.paused ? "pause" : "continue");
  }
  if (overrides.max_rate) {
    parts.push_back("set max_rate to " + format_rate(*overrides.max_rate));
  }
  if (overrides.max_replica_lag) {
    parts.push_back("set max_replica_lag to " + format_duration(*overrides.max_replica_lag));
  }
  if (overrides.max_waiting) {
    parts.push_back(fmt::format("set max_waiting to {}", *overrides.max_waiting));
  }
  return fmt::to_string(fmt::join(parts, ", "));
}

void print_throttles(const Invocation& invocation, const Config& config, Directory& directory) {
  std::vector<MoveId> moves{kWholeFleet};
  for (const MoveWork& work : find_work(directory)) {
    if (work.is_due && !work.is_reverse_replication) {
      moves.push_back(work.id);
    }
  }
  nlohmann::json json{{"moves", nlohmann::json::array()}};
  std::vector<std::vector<std::string>> rows{
      {"", "STATE", "MAX_RATE", "MAX_REPLICA_LAG", "MAX_WAITING"}};
  for (const MoveId move : moves) {
    const ThrottleLimits limits =
        resolve_throttle_limits(config.throttle, load_throttle_overrides(directory, move));
    rows.push_back({throttle_target(move), limits.paused ? "paused" : "free to run",
                    format_rate(limits.max_rate.value_or(0)),
                    format_duration(limits.max_replica_lag), std::to_string(limits.max_waiting)});
    nlohmann::json& entry =
        move == kWholeFleet ? json : json["moves"].emplace_back(nlohmann::json{{"id", move.value}});
    entry["paused"] = limits.paused;
    entry["max_rate"] = limits.max_rate ? nlohmann::json(*limits.max_rate) : nlohmann::json();
    entry["max_replica_lag_ms"] = limits.max_replica_lag.count();
    entry["max_waiting"] = limits.max_waiting;
  }
  invocation.print(json, format_table(rows));
}

class ThrottleCommand : public Command {
 public:
  [[nodiscard]] Help help() const override {
    return {"throttle", "Pause, continue or retune moves; with no option, show their limits",
            "pgreshard throttle --max-rate 50MB/s"};
  }

  std::vector<Option> options() override {
    return {
        {"TENANT", "Only these tenants' moves (default: all, also later ones)", &tenants_},
        {"--pause", "Stop copying, comparing, cutting over and deleting; replay goes on", &pause_},
        {"--continue,--resume", "End a pause", &continue_},
        {"--max-rate", "For each move, such as 50MB/s, or none", &max_rate_},
        {"--max-replica-lag", "Wait while a standby is further behind than this",
         &max_replica_lag_},
        {"--max-waiting", "Wait while more sessions wait for a lock or the disk", &max_waiting_},
        {"--reset", "Return to the configuration's limits, and end any pause", &reset_},
        make_dry_run_option(dry_run_)};
  }

  ExitCode run(const Invocation& invocation) override {
    const ThrottleOverrides overrides = read_overrides();
    const Config config = invocation.load_config();
    Directory directory(config);
    directory.installation();
    Actions actions;
    for (const MoveId move : select_moves(config, directory)) {
      if (reset_ && !dry_run_) {
        clear_throttle_overrides(directory, move);
      }
      if (overrides != ThrottleOverrides{} && !dry_run_) {
        store_throttle_overrides(directory, move, overrides);
      }
      if (const std::string what = describe_overrides(overrides, reset_); !what.empty()) {
        actions.push_back(
            {"the directory", fmt::format("for {}: {}", throttle_target(move), what)});
      }
    }
    if (dry_run_) {
      print_dry_run(invocation, actions);
    } else {
      print_throttles(invocation, config, directory);
    }
    return ExitCode::done;
  }

 private:
  [[nodiscard]] ThrottleOverrides read_overrides() const {
    if (pause_ && continue_) {
      throw UsageError("give either --pause or --continue");
    }
    ThrottleOverrides overrides{.max_replica_lag =
                                    read_period("--max-replica-lag", max_replica_lag_)};
    if (pause_ || continue_) {
      overrides.paused = pause_;
    }
    if (!max_rate_.empty()) {
      overrides.max_rate = max_rate_ == "none"
                               ? 0
                               : YamlValue::from_option("--max-rate", max_rate_).bytes_per_second();
    }
    if (!max_waiting_.empty()) {
      overrides.max_waiting = static_cast<int>(YamlValue::from_option("--max-waiting", max_waiting_)
                                                   .integer(0, std::numeric_limits<int>::max()));
    }
    return overrides;
  }

  std::vector<MoveId> select_moves(const Config& config, Directory& directory) const {
    if (tenants_.empty()) {
      return {kWholeFleet};
    }
    const Tenants tenants =
        resolve_tenant_parts(config, directory, tenants_,
                             [](const TenantState& part) { return !has_ended(part.stage); });
    const std::vector<MoveSelection> waves =
        find_live_moves(directory, tenants, [](const TenantState& part) {
          return !has_ended(part.stage) && !part.is_reverse_replication;
        });
    require_all_selected(tenants, waves, "is in no unfinished move",
                         "name no tenant, to throttle later moves too");
    std::vector<MoveId> moves;
    moves.reserve(waves.size());
    for (const MoveSelection& wave : waves) {
      moves.push_back(wave.move.id);
    }
    return moves;
  }

  std::vector<std::string> tenants_;
  bool pause_ = false;
  bool continue_ = false;
  bool reset_ = false;
  bool dry_run_ = false;
  std::string max_rate_;
  std::string max_replica_lag_;
  std::string max_waiting_;
};

const RegisterCommand<ThrottleCommand> kThrottle;

}  // namespace

}  // namespace pgreshard
