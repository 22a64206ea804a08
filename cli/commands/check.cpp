#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/command.hpp"
#include "cli/output/output.hpp"
#include "cli/output/terminal.hpp"
#include "cli/sampling_options.hpp"
#include "core/directory/rules/published_rules.hpp"
#include "core/util/system/interrupt.hpp"
#include "operations/install/install_checks.hpp"
#include "operations/sampling/sample_writes.hpp"

namespace pgreshard {
namespace {

nlohmann::json serialize_sample_report(const SampleReport& report) {
  nlohmann::json findings = nlohmann::json::array();
  for (const auto& [key, group] : report.findings) {
    findings.push_back({{"code", get_finding_code(key.first)},
                        {"tables", key.second},
                        {"transactions", group.transaction_count},
                        {"example_tenants", to_strings(group.example_tenants)}});
  }
  return {{"shard", report.shard},
          {"seconds", std::chrono::duration<double>(report.duration).count()},
          {"conclusive", report.is_conclusive()},
          {"transactions", report.transaction_count},
          {"failing_transactions", report.failing_transaction_count},
          {"rows", report.row_count},
          {"findings", findings}};
}

std::string format_sample_summary(const SampleReport& report) {
  return fmt::format(
      "Sampled {} for {}. Transactions: {}. Rows: {}. Would fail after sharding: {}.{}\n",
      report.shard, format_duration(report.duration), report.transaction_count, report.row_count,
      report.failing_transaction_count,
      report.is_conclusive() ? "" : " The sample is inconclusive.");
}

// The rules that `install` would publish. The check `directory` reports one that cannot be read.
Config apply_draft_rules(const Config& file) {
  try {
    Directory directory(file);
    return apply_rule_document(file, draft_rule_document(file, find_published_rules(directory)));
  } catch (const Error&) {
    check_interrupt();
    return file;
  }
}

class CheckCommand : public Command {
 public:
  [[nodiscard]] Help help() const override {
    return {"check", "List everything that stands in the way of a move, each with its remedy",
            "pgreshard check --sample-writes 10m"};
  }

  std::vector<Option> options() override {
    return {{"--sample-writes",
             "Also read home's writes for this long (10m, at most 24h), and report the "
             "transactions that would fail after sharding",
             &sample_duration_}};
  }

  ExitCode run(const Invocation& invocation) override {
    const std::optional<Duration> duration = read_period("--sample-writes", sample_duration_);
    if (duration > kMaxSampleDuration) {
      throw UsageError(fmt::format("--sample-writes is {}, but must be at most {}h",
                                   sample_duration_, kMaxSampleDuration.count()));
    }
    const Config config = apply_draft_rules(invocation.load_file_config());
    show_progress({.activity = "checking the shards"});
    Problems problems = check_fleet_and_schema_copy(config);
    nlohmann::json result;
    std::string sample_summary;
    if (duration) {
      const SampleReport report = sample_home_writes(config, *duration, [](double fraction) {
        show_progress({.activity = "sampling writes", .fraction = fraction});
      });
      problems.append_range(report.list_problems());
      std::ranges::stable_sort(problems, {}, &Problem::severity);
      result["sample"] = serialize_sample_report(report);
      sample_summary = format_sample_summary(report);
    }
    const auto count = [&](Problem::Severity severity) {
      return std::ranges::count(problems, severity, &Problem::severity);
    };
    const bool passed = !has_errors(problems);
    result["ok"] = passed;
    result["problems"] = serialize_problems(problems);
    invocation.print(
        result,
        fmt::format("{}{}{} Errors: {}. Warnings: {}. Nothing was changed.",
                    format_problems(problems), sample_summary, passed ? "Ready." : "Not ready.",
                    count(Problem::Severity::error), count(Problem::Severity::warning)));
    return passed ? ExitCode::done : ExitCode::problem_found;
  }

 private:
  std::string sample_duration_;
};

const RegisterCommand<CheckCommand> kCheckCommand;

}  // namespace
}  // namespace pgreshard
