#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/move_commands.hpp"
#include "cli/output/output.hpp"
#include "core/config/yaml_value.hpp"
#include "operations/rebalance/tenant_assignment.hpp"

namespace pgreshard {
namespace {

class PlaceCommand : public Command {
 public:
  [[nodiscard]] Help help() const override {
    return {"place", "Give a new tenant its shard, before its first row is written",
            "pgreshard place 1042 --json"};
  }

  std::vector<Option> options() override {
    return {{"TENANT", "The new tenant", &tenant_, true},
            {"--to", "Its shard (default: by the placement rule)", &shard_},
            {"--wait", "How long to wait for the transactions that are open on home (default: 30s)",
             &wait_},
            make_dry_run_option(dry_run_)};
  }

  ExitCode run(const Invocation& invocation) override {
    const Duration timeout = YamlValue::from_option("--wait", wait_).duration();
    const Config config = invocation.load_config();
    const std::string expected = shard_.empty() ? "" : config.shard(shard_).name;
    Directory directory(config);
    const TenantAssignment assignment = plan_tenant_assignment(
        config, directory, read_tenant(config, directory, tenant_), expected);
    if (dry_run_) {
      print_dry_run(invocation, describe_tenant_assignment(config, assignment));
      return ExitCode::done;
    }
    assign_tenant(config, directory, assignment, timeout);
    const Route route = find_routes(directory, {assignment.tenant}).front();
    invocation.print({{"tenant", route.tenant.text},
                      {"shard", route.write},
                      {"read", route.read},
                      {"write", route.write},
                      {"epoch", route.epoch.value}},
                     fmt::format("{} lives on {}.", describe(Tenants{route.tenant}), route.write));
    return ExitCode::done;
  }

 private:
  std::string tenant_;
  std::string shard_;
  std::string wait_ = "30s";
  bool dry_run_ = false;
};

const RegisterCommand<PlaceCommand> kPlace;

}  // namespace

}  // namespace pgreshard
