#include <fmt/format.h>

#include <cmath>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "cli/output/output.hpp"
#include "cli/output/terminal.hpp"
#include "cli/sampling_options.hpp"
#include "core/config/yaml_value.hpp"
#include "operations/rebalance/proposal.hpp"

namespace pgreshard {
namespace {

double sum_moved_bytes(const Proposal& proposal) {
  double bytes = 0;
  for (const auto& [tenant, size] : proposal.bytes) {
    bytes += size;
  }
  return bytes;
}

ShardTotals get_shard_totals(const std::map<std::string, ShardTotals>& totals,
                             const std::string& shard) {
  return totals.contains(shard) ? totals.at(shard) : ShardTotals{};
}

std::string load_bars(const Config& config, const Proposal& proposal, bool with_writes) {
  constexpr double kBarWidth = 30;
  double fullest = 1;
  for (const ShardConfig& shard : config.shards) {
    fullest = std::max({fullest, get_shard_totals(proposal.before, shard.name).bytes,
                        get_shard_totals(proposal.after, shard.name).bytes});
  }
  std::vector<std::vector<std::string>> rows{
      {"", "SHARD", "TENANTS", "BYTES", "", with_writes ? "WRITES/S" : ""}};
  for (const auto& [when, totals] :
       {std::pair("before", &proposal.before), std::pair("after", &proposal.after)}) {
    for (const ShardConfig& shard : config.shards) {
      const ShardTotals total = get_shard_totals(*totals, shard.name);
      rows.push_back(
          {&shard == config.shards.data() ? when : "", shard.name, std::to_string(total.tenants),
           format_bytes(std::llround(total.bytes)),
           std::string(static_cast<std::size_t>(std::lround(total.bytes / fullest * kBarWidth)),
                       '#'),
           with_writes ? fmt::format("{:.0f}", total.writes_per_second) : ""});
    }
  }
  return format_table(rows);
}

std::string plan_summary(const Proposal& proposal) {
  const std::string under_way = proposal.under_way == 0
                                    ? ""
                                    : fmt::format(
                                          "{} tenant(s) are in unfinished moves, and count as "
                                          "arrived; see `pgreshard status`.\n",
                                          proposal.under_way);
  if (proposal.plan.waves.empty()) {
    return under_way + "No tenant needs to move.\n";
  }
  return under_way +
         fmt::format("{} tenant(s) and {} move, in {} part(s): roughly {}, at {}/s for each.\n",
                     proposal.bytes.size(), format_bytes(std::llround(sum_moved_bytes(proposal))),
                     proposal.plan.waves.size(), format_duration(proposal.estimate),
                     format_bytes(proposal.bytes_per_second));
}

nlohmann::json serialize_proposal(const Config& config, const Proposal& proposal) {
  nlohmann::json json{{"moves", nlohmann::json::array()},
                      {"tenants_to_move", proposal.bytes.size()},
                      {"tenants_under_way", proposal.under_way},
                      {"advice", serialize_problems(proposal.advice)},
                      {"bytes_to_move", std::llround(sum_moved_bytes(proposal))},
                      {"estimated_seconds", proposal.estimate.count()}};
  for (const PlannedMove& wave : proposal.plan.waves) {
    json["moves"].push_back(
        {{"from", wave.from}, {"to", wave.to}, {"tenants", to_strings(wave.tenants)}});
  }
  const auto totals_json = [](const ShardTotals& total) {
    return nlohmann::json{{"tenants", total.tenants},
                          {"bytes", std::llround(total.bytes)},
                          {"writes_per_second", total.writes_per_second}};
  };
  for (const ShardConfig& shard : config.shards) {
    json["shards"].push_back(
        {{"name", shard.name},
         {"before", totals_json(get_shard_totals(proposal.before, shard.name))},
         {"after", totals_json(get_shard_totals(proposal.after, shard.name))}});
  }
  return json;
}

class PlanCommand : public Command {
 public:
  [[nodiscard]] Help help() const override {
    return {"plan", "Propose the moves that the placement rule calls for",
            "pgreshard plan -o plan.yaml"};
  }

  std::vector<Option> options() override {
    return {{"-o,--output", "The file to write the plan to", &output_},
            {"--drain", "Empty this shard, and move no other tenants", &drain_},
            {"--order", "Which tenants go first: smallest (default) or largest", &order_},
            {"--limit", "Move at most this many tenants", &limit_},
            sampling_.make_exact_option(),
            sampling_.make_writes_option()};
  }

  ExitCode run(const Invocation& invocation) override {
    const Config config = invocation.load_config();
    const PlanRequest request = read_request(config);
    show_progress({.activity = "measuring the tenants"});
    const Proposal proposal = propose_plan(config, request);
    const std::string report = load_bars(config, proposal, request.load.sample_writes.has_value()) +
                               "\n" + plan_summary(proposal);
    if (!output_.empty()) {
      save(format_plan(proposal.plan,
                       report + "Tenants and moves may be deleted, added or put in another order.",
                       proposal.bytes));
    }
    const std::string next =
        output_.empty() ? "To save the plan, add -o plan.yaml."
                        : fmt::format("Review {0}, then run `pgreshard apply {0}`.", output_);
    invocation.print(serialize_proposal(config, proposal),
                     report + (proposal.plan.waves.empty() ? "" : next));
    return ExitCode::done;
  }

 private:
  [[nodiscard]] PlanRequest read_request(const Config& config) const {
    PlanRequest request{sampling_.request()};
    request.load.find_links = true;
    for (const std::string& name : drain_) {
      request.drain.push_back(config.shard(name).name);
    }
    request.largest_first =
        YamlValue::from_option("--order", order_).one_of({"smallest", "largest"}) == "largest";
    if (!limit_.empty()) {
      request.limit =
          YamlValue::from_option("--limit", limit_).integer(0, std::numeric_limits<int>::max());
    }
    std::error_code missing;
    if (std::filesystem::equivalent(output_, config.path, missing)) {
      throw UsageError(output_ + " is the configuration; give -o another file");
    }
    return request;
  }

  void save(const std::string& text) const {
    std::ofstream file(output_, std::ios::binary);
    if (!(file << text << std::flush)) {
      throw UsageError(fmt::format("cannot write {}: {}", output_, std::strerror(errno)));
    }
  }

  std::string output_;
  std::vector<std::string> drain_;
  std::string order_ = "smallest";
  std::string limit_;
  SamplingOptions sampling_;
};

const RegisterCommand<PlanCommand> kPlan;

}  // namespace

}  // namespace pgreshard
