#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/output/output.hpp"
#include "core/directory/routes/routes.hpp"
#include "core/ownership/schema_reader.hpp"
#include "cutover/protocol/lost_shard.hpp"
#include "mover/lease/retries.hpp"
#include "operations/install/install_format.hpp"
#include "operations/scheduler/plan_run.hpp"

namespace pgreshard {
namespace {

class ApplyCommand : public ReplicatingCommand {
 public:
  [[nodiscard]] Help help() const override {
    return {"apply", "Carry out a plan; the same command again resumes it",
            "pgreshard apply plan.yaml"};
  }

  std::vector<Option> options() override {
    return {{"FILE", "The plan, as `pgreshard plan -o` wrote it", &path_, true},
            make_dry_run_option(dry_run_)};
  }

  ExitCode run(const Invocation& invocation) override {
    const Config config = invocation.load_config();
    Directory directory(config);
    const Plan plan = load_plan(config, directory);
    if (dry_run_) {
      print_dry_run(invocation, describe_plan(config, directory, plan));
      return ExitCode::done;
    }
    fence_returned_shards(config, directory);
    apply_plan(config, directory, plan);
    // The directory may have restarted since this connection was last used.
    return retry_on_transient_error([&] { return print_outcome(invocation, directory, plan); });
  }

 private:
  [[nodiscard]] Plan load_plan(const Config& config, Directory& directory) const {
    const Installation& installation = directory.installation();
    Session home(config.default_home());
    const std::string type = read_shard_record(home, installation).tenant_type;
    return read_plan(path_, config.shard_names(), [&](const std::vector<std::string>& typed) {
      return canonicalize_tenants(home, type, typed);
    });
  }

  // Reads the routes, because another command may have aborted or rolled back a tenant.
  static ExitCode print_outcome(const Invocation& invocation, Directory& directory,
                                const Plan& plan) {
    std::size_t arrived = 0;
    Tenants behind;
    for (const PlannedMove& wave : plan.waves) {
      for (const Route& route : find_routes(directory, wave.tenants)) {
        if (route.write == wave.to) {
          ++arrived;
        } else {
          behind.push_back(route.tenant);
        }
      }
    }
    invocation.print(
        {{"arrived", arrived}, {"behind", to_strings(behind)}},
        fmt::format("{} tenant(s) are where the plan puts them.{} Workers, or `pgreshard "
                    "cleanup`, delete each old copy when its hold has passed.",
                    arrived,
                    behind.empty() ? ""
                                   : fmt::format(" Not there, as `pgreshard status` explains: {}.",
                                                 describe(behind))));
    return behind.empty() ? ExitCode::done : ExitCode::problem_found;
  }

  std::string path_;
  bool dry_run_ = false;
};

const RegisterCommand<ApplyCommand> kApply;

}  // namespace

}  // namespace pgreshard
