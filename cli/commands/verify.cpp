#include <future>
#include <nlohmann/json.hpp>

#include "cli/command.hpp"
#include "cli/move_commands.hpp"
#include "cli/output/output.hpp"
#include "cli/output/verify_output.hpp"
#include "core/config/yaml_value.hpp"
#include "core/directory/verifications.hpp"
#include "core/util/system/interrupt.hpp"
#include "core/util/system/replace_file.hpp"
#include "operations/verify/verify_run.hpp"

namespace pgreshard {
namespace {

// After --max-time, running statements get this long to finish.
constexpr Duration kVerifyGrace = std::chrono::seconds(30);
constexpr int kVerificationsListed = 20;

// Requests a stop at a deadline, unless it is destroyed first.
class StopTimer {
 public:
  explicit StopTimer(Deadline deadline)
      : waiter_(std::async(std::launch::async, [deadline, ended = ended_.get_future()] {
          if (ended.wait_until(deadline) == std::future_status::timeout) {
            request_stop();
          }
        })) {}
  ~StopTimer() { ended_.set_value(); }
  StopTimer(const StopTimer&) = delete;
  StopTimer& operator=(const StopTimer&) = delete;

 private:
  std::promise<void> ended_;
  std::future<void> waiter_;
};

class VerifyCommand : public ReplicatingCommand {
 public:
  [[nodiscard]] Help help() const override {
    return {"verify", "Compare copies; with no tenant, also audit the fleet",
            "pgreshard verify --max-time 1h --metrics-file pgreshard.prom"};
  }

  std::vector<Option> options() override {
    return {{"TENANT", "The tenants to verify (default: all)", &tenants_},
            {"--repair", "Make the copy that is not the owner equal, and compare again",
             &request_.repair},
            {"--reseal", "Accept an old copy as it now is, so that cleanup may delete it",
             &request_.reseal},
            {"--show-values", "Show the values that differ, not only keys and columns",
             &request_.show_values},
            {"--max-time", "Stop after this long, such as 30m; the next run continues", &max_time_},
            {"--max-rate", "Read no faster than this, such as 50MB/s", &max_rate_},
            {"--metrics-file", "Write the result here for Prometheus", &metrics_file_},
            {"--history", "List the last runs, and verify nothing", &history_},
            make_dry_run_option(dry_run_)};
  }

  ExitCode run(const Invocation& invocation) override {
    try {
      return verify_and_report(invocation);
    } catch (const std::exception& error) {
      // The metrics file must not keep the previous run's clean result.
      if (!history_ && !dry_run_) {
        VerifyReport report;
        report.not_compared.push_back({"verify", error.what()});
        write_metrics(report, 0);
      }
      throw;
    }
  }

 private:
  ExitCode verify_and_report(const Invocation& invocation) {
    const Config config = read_options(invocation);
    Directory directory(config);
    if (history_) {
      directory.installation();
      const nlohmann::json runs = load_verification_history(directory, kVerificationsListed);
      invocation.print({{"runs", runs}}, format_verification_history(runs));
      return ExitCode::done;
    }
    if (dry_run_) {
      resolve_tenants(config, directory);
      print_dry_run(invocation, plan_verification(config, directory, request_));
      return ExitCode::done;
    }
    VerifyReport report = verify(config, directory);
    std::int64_t last_clean = 0;
    attempt(report, "recording the result", [&] {
      record(directory, report);
      last_clean = get_last_verification_time(directory, request_.tenants, "clean");
    });
    attempt(report, "writing the metrics", [&] { write_metrics(report, last_clean); });
    invocation.print(serialize_verification(report, request_.show_values),
                     format_verification(report));
    if (has_errors(report.problems)) {
      return ExitCode::problem_found;
    }
    return report.not_compared.empty() ? ExitCode::done : ExitCode::unfinished;
  }

  static void attempt(VerifyReport& report, const std::string& step,
                      const std::function<void()>& work) {
    try {
      work();
    } catch (const std::exception& error) {
      report.add_failure(step, error);
    }
  }

  Config read_options(const Invocation& invocation) {
    if ((request_.repair || request_.reseal) && tenants_.empty()) {
      throw UsageError("--repair and --reseal need the tenants to be named");
    }
    if (!max_time_.empty()) {
      request_.deadline = began_ + YamlValue::from_option("--max-time", max_time_).duration();
    }
    Config config = invocation.load_config();
    if (!max_rate_.empty()) {
      config.throttle.max_rate = YamlValue::from_option("--max-rate", max_rate_).bytes_per_second();
    }
    return config;
  }

  void resolve_tenants(const Config& config, Directory& directory) {
    directory.installation();
    request_.tenants = request_.reseal ? resolve_tenant_parts(config, directory, tenants_,
                                                              [](const TenantState& part) {
                                                                return part.stage == Stage::hold;
                                                              })
                                       : resolve_tenant_parts(config, directory, tenants_);
  }

  VerifyReport verify(const Config& config, Directory& directory) {
    std::optional<StopTimer> timer;
    if (request_.deadline != kNoDeadline) {
      timer.emplace(request_.deadline + kVerifyGrace);
    }
    resolve_tenants(config, directory);
    return run_verification(config, directory, request_);
  }

  void record(Directory& directory, const VerifyReport& report) const {
    // The history stores results only, never the application's values.
    nlohmann::json summary = serialize_verification(report, false);
    summary.erase("differences");
    if (request_.show_values) {
      for (nlohmann::json& problem : summary.at("problems")) {
        problem.erase("cause");
      }
    }
    record_verification(directory, request_.tenants, report.result(), seconds(), summary);
  }

  void write_metrics(const VerifyReport& report, std::int64_t last_clean) const {
    if (!metrics_file_.empty()) {
      replace_file(metrics_file_, format_verification_metrics(report, seconds(), last_clean));
    }
  }

  [[nodiscard]] double seconds() const {
    return std::chrono::duration<double>(Clock::now() - began_).count();
  }

  Deadline began_ = Clock::now();
  VerifyRequest request_;
  std::vector<std::string> tenants_;
  std::string max_time_;
  std::string max_rate_;
  std::string metrics_file_;
  bool history_ = false;
  bool dry_run_ = false;
};

const RegisterCommand<VerifyCommand> kVerifyCommand;

}  // namespace
}  // namespace pgreshard
