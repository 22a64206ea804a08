#include "cutover/routers/command_router.hpp"

#include "core/directory/routes/routes.hpp"
#include "core/util/system/subprocess.hpp"
#include "cutover/routers/pgbouncer/aliases.hpp"
#include "cutover/routers/shard_address.hpp"
#include "cutover/routers/type_oids.hpp"

namespace pgreshard {
namespace {

class CommandRouter : public Router {
 public:
  CommandRouter(const Config& config, const CommandRouterConfig& commands)
      : config_(config), commands_(commands), environment_(get_environment_without_secrets()) {}

  [[nodiscard]] bool serves(const TenantId& /*tenant*/) const override { return true; }

  void validate(Directory& /*directory*/, const RouteChange& change) override {
    if (TypeOids(config_).differ(change.source, change.destination)) {
      throw PreconditionError(
          Problem{"router.type-oids", "router.command",
                  fmt::format("may keep clients connected that have cached the OIDs of enums, "
                              "domains or extension types on {}, which differ on {}",
                              change.source, change.destination),
                  "make the `repoint` command disconnect the tenant's clients, unless their driver "
                  "caches no OIDs; then list type_oids under accept.differences"});
    }
  }

  // A `repoint` or `resume` that does not work must fail while no tenant is paused.
  void synchronize(Directory& directory, const Tenants& tenants) override {
    repoint(directory, tenants);
    resume(tenants);
  }

  void pause(const RouteChange& change, Deadline deadline) override {
    for (const TenantId& tenant : change.tenants) {
      run_command(commands_.pause, tenant,
                  {{"PGRESHARD_FROM", change.source}, {"PGRESHARD_TO", change.destination}},
                  std::chrono::ceil<Duration>(deadline - Clock::now()));
    }
  }

  void activate(const RouteChange& change) override {
    run_for_each(change.tenants,
                 [&](const TenantId& tenant) { repoint_tenant(tenant, change.destination); });
  }

  void resume(const Tenants& tenants) override {
    run_for_each(tenants, [&](const TenantId& tenant) {
      run_command(commands_.resume, tenant, {}, config_.hooks.timeout);
    });
  }

  void repoint(Directory& directory, const Tenants& tenants) override {
    run_for_each(find_routes(directory, tenants),
                 [&](const Route& route) { repoint_tenant(route.tenant, route.write); });
  }

  void rebuild(Directory& directory) override {
    std::vector<Route> routes = load_all_routes(directory);
    std::erase_if(routes, [&](const Route& route) {
      return route.epoch == Epoch{} && route.write == directory.installation().home;
    });
    repoint(directory, get_tenants(routes));
  }

 private:
  void repoint_tenant(const TenantId& tenant, const std::string& shard) {
    if (addresses_.empty()) {
      addresses_ = resolve_shard_addresses(config_);
    }
    const ShardAddress& address = addresses_.at(config_.shard(shard).name);
    run_command(commands_.repoint, tenant,
                {{"PGRESHARD_SHARD", shard},
                 {"PGRESHARD_HOST", address.host},
                 {"PGRESHARD_PORT", address.port},
                 {"PGRESHARD_DATABASE", address.database}},
                config_.hooks.timeout);
  }

  void run_command(const CommandLine& command, const TenantId& tenant, Environment variables,
                   Duration timeout) const {
    variables["PGRESHARD_TENANT"] = tenant.text;
    variables["PGRESHARD_ESCAPED_TENANT"] = format_alias_name("{tenant}", tenant);
    variables.insert_range(environment_);
    // A `pause` that outlived this process could take effect after the watchdog's `resume`.
    run_external(command, variables, timeout, OnParentDeath::kill);
  }

  const Config& config_;
  const CommandRouterConfig& commands_;
  Environment environment_;
  ShardAddresses addresses_;
};

}  // namespace

std::unique_ptr<Router> make_command_router(const Config& config,
                                            const CommandRouterConfig& commands) {
  return std::make_unique<CommandRouter>(config, commands);
}

}  // namespace pgreshard
