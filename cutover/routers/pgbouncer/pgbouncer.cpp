#include "cutover/routers/pgbouncer/pgbouncer.hpp"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <algorithm>

#include "cutover/routers/pgbouncer/alias_loader.hpp"
#include "cutover/routers/pgbouncer/alias_planner.hpp"
#include "cutover/routers/pgbouncer/client_reset.hpp"
#include "cutover/routers/pgbouncer/login_check.hpp"

namespace pgreshard {
namespace {

class PgBouncer : public Router {
 public:
  PgBouncer(const Config& config, const PgBouncerConfig& pooler)
      : config_(config),
        pooler_(pooler),
        console_(pooler.admin),
        loader_(config, pooler, console_),
        type_oids_(config),
        planner_(config, pooler, console_, setup_, layout_) {}

  [[nodiscard]] bool serves(const TenantId& tenant) const override {
    return is_served_by(pooler_, tenant);
  }

  void validate(Directory& directory, const RouteChange& change) override {
    read_setup(directory);
    validate_pooler_setup(console_, setup_, config_, pooler_);
    static_cast<void>(plan_aliases(directory, change));
  }

  void synchronize(Directory& directory, const Tenants& /*tenants*/) override {
    checked_roles_.clear();
    type_oids_.invalidate_cache();
    load_aliases(directory, planner_.get_expected_aliases(directory), Purpose::synchronize);
  }

  void check_logins(const RouteChange& change) override {
    LoginCheck(config_, pooler_, console_, setup_, layout_, change).run(checked_roles_);
  }

  void stage(Directory& directory, const RouteChange& change) override {
    staged_aliases_ = plan_aliases(directory, change);
    // Reads the OIDs now, so that the pause does not.
    static_cast<void>(type_oids_.differ(change.source, change.destination));
    loader_.stage(build_alias_file(layout_, staged_aliases_));
  }

  void unstage(Directory& directory) override {
    if (pooler_.publish.empty()) {
      loader_.remove_staged_file();
    } else {
      repoint(directory, {});
    }
  }

  void pause(const RouteChange& change, Deadline deadline) override {
    for (const std::string& alias : get_write_aliases(change.tenants)) {
      if (staged_aliases_.shards.contains(alias)) {
        console_.pause(alias, deadline);
      }
    }
  }

  // The staged file may also hold the committed route of another, interrupted cutover.
  void activate(const RouteChange& /*change*/) override {
    reload_with_client_reset(console_, layout_.shards, staged_aliases_, type_oids_,
                             [&] { loader_.activate(); });
  }

  void resume(const Tenants& tenants) override {
    for (const std::string& alias : get_write_aliases(tenants)) {
      console_.resume(alias);
    }
  }

  void repoint(Directory& directory, const Tenants& tenants) override {
    read_setup(directory);
    if (!tenants.empty() && is_correct_without_load(directory, tenants)) {
      return;
    }
    const Aliases aliases = planner_.get_expected_aliases(directory);
    // Routes that are committed must be loaded, even past the limit.
    if (aliases.shards.size() > planner_.read_alias_names().size() + 2 * tenants.size()) {
      planner_.refuse_excess_aliases(aliases, {});
    }
    load_aliases(directory, aliases, Purpose::repoint);
  }

  void pause_reads(const Tenants& tenants) override {
    // The alias is paused even if its running transactions outlast this timeout.
    constexpr Duration kPauseTimeout{100};
    for (const TenantId& tenant : tenants) {
      try {
        if (!pooler_.read_alias.empty() && serves(tenant)) {
          console_.pause(format_alias_name(pooler_.read_alias, tenant),
                         Clock::now() + kPauseTimeout);
        }
      } catch (const OperationError& error) {
        spdlog::debug("{}", error.what());
      }
    }
  }

  void rebuild(Directory& directory) override {
    read_setup(directory);
    validate_pooler_setup(console_, setup_, config_, pooler_);
    Aliases aliases = planner_.get_expected_aliases(directory);
    planner_.remove_unused_aliases(aliases);
    planner_.refuse_excess_aliases(aliases, {});
    load_aliases(directory, aliases, Purpose::rebuild);
    for (const Problem& problem : aliases.left_out) {
      spdlog::warn("{}", describe(problem));
    }
    if (const std::optional<Problem> problem = find_pool_problem(aliases)) {
      spdlog::warn("{}", describe(*problem));
    }
  }

  Problems audit(Directory& directory) override {
    read_setup(directory);
    const Aliases aliases = planner_.get_expected_aliases(directory);
    const PoolerConsole::Databases loaded = console_.read_databases();
    layout_.has_shared_pools = planner_.detect_shared_pools(aliases, loaded).value_or(false);
    AliasFile file = build_alias_file(layout_, aliases);
    std::erase_if(file.addresses, [](const auto& entry) {
      return is_internal_entry(entry.first) && !entry.first.starts_with(format_pool_name(""));
    });
    Problems problems = loader_.find_differences(file, loaded);
    problems.append_range(aliases.left_out);
    for (const auto& [alias, state] : loaded) {
      if (state.is_paused && (aliases.shards.contains(alias) || state.address == setup_.wildcard)) {
        problems.push_back({"router.paused",
                            fmt::format("alias {} on {}", alias, pooler_.admin.name), "is paused",
                            "unless a cutover is under way, run `pgreshard resume`"});
      }
    }
    return problems;
  }

 private:
  enum class Purpose { synchronize, repoint, rebuild };

  void read_setup(Directory& directory) {
    if (layout_.shards.empty()) {
      layout_.shards = resolve_shard_addresses(config_);
    }
    layout_.home = directory.installation().home;
    setup_ = read_pooler_setup(console_, pooler_);
    layout_.options = setup_.options;
    layout_.pool_options = pooler_.pool_options;
    layout_.loopback = setup_.loopback;
  }

  // Throws PreconditionError if the aliases after `change` would harm clients.
  Aliases plan_aliases(Directory& directory, const RouteChange& change) {
    Aliases aliases = planner_.get_expected_aliases(directory, change);
    planner_.refuse_excess_aliases(aliases, change);
    planner_.refuse_colliding_aliases(aliases, change);
    return aliases;
  }

  // A pooler that has no shared pools yet may have been refused, so cancelling a cutover must not
  // reload it.
  bool is_correct_without_load(Directory& directory, const Tenants& tenants) {
    const PoolerConsole::Databases loaded = console_.read_databases();
    return !loaded.contains(format_pool_name(layout_.home)) &&
           std::ranges::all_of(build_aliases(pooler_, find_routes(directory, tenants)).shards,
                               [&](const auto& entry) {
                                 const auto& [alias, shard] = entry;
                                 return loaded.contains(alias)
                                            ? loaded.at(alias).address == layout_.shards.at(shard)
                                            : shard == layout_.home;
                               });
  }

  // An alias's connection to a shared pool counts as a client, and stays for a while when idle.
  std::optional<std::size_t> find_required_client_limit(const Aliases& aliases) {
    std::size_t required = aliases.shards.size();
    for (const PoolerConsole::Pool& pool : console_.read_pools()) {
      required += is_internal_entry(pool.database) ? 0 : 2 * pool.client_count;
    }
    return required > std::stoul(setup_.get("max_client_conn")) ? std::make_optional(required)
                                                                : std::nullopt;
  }

  // Existing aliases switch to shared pools only on the operator's request.
  bool choose_shared_pools(const Aliases& aliases, Purpose purpose) {
    if (!layout_.loopback) {
      return false;
    }
    const std::optional<bool> current =
        planner_.detect_shared_pools(aliases, console_.read_databases());
    if (current && (*current || purpose != Purpose::rebuild)) {
      return *current;
    }
    if (!pooler_.shared_pools && find_required_client_limit(aliases)) {
      return false;
    }
    const bool has_auth_user = !setup_.get("auth_user").empty();
    if (!has_auth_user && (pooler_.shared_pools || has_pool_been_used(console_, layout_.home))) {
      return true;
    }
    layout_.has_shared_pools = false;
    loader_.load(build_alias_file(layout_, aliases), false);
    return has_auth_user ? can_authenticate_through_pool(pooler_, layout_.home)
                         : can_connect_to_pool(pooler_, console_, layout_.home);
  }

  void load_aliases(Directory& directory, const Aliases& aliases, Purpose purpose) {
    reload_with_client_reset(console_, layout_.shards, aliases, type_oids_, [&] {
      layout_.has_shared_pools = choose_shared_pools(aliases, purpose);
      loader_.load(build_alias_file(layout_, aliases), purpose != Purpose::synchronize);
    });
    // Read aliases are paused only under the RouterLock: by pause_reads(), or by a client reset
    // whose process died.
    for (const std::string& alias : planner_.find_paused_read_aliases(directory, aliases)) {
      console_.resume(alias);
    }
  }

  std::optional<Problem> find_pool_problem(const Aliases& aliases) {
    std::string obstacle = setup_.loopback_obstacle;
    if (layout_.loopback) {
      if (const std::optional<std::size_t> required = find_required_client_limit(aliases)) {
        obstacle = fmt::format("a max_client_conn below {}", *required);
      } else if (!layout_.has_shared_pools) {
        obstacle = "a unix_socket_dir or listen_addr at which PgBouncer cannot connect to itself";
        if (!setup_.get("auth_user").empty()) {
          obstacle += ", or an auth_user that has no plain-text or MD5 password in auth_file";
        }
      }
    }
    if (obstacle.empty()) {
      return std::nullopt;
    }
    return Problem{
        "router.shared-pools", pooler_.admin.name,
        fmt::format(
            "shared pools do not work with {}{}", obstacle,
            layout_.has_shared_pools ? "" : ", so each alias opens server connections of its own"),
        "change that and run `pgreshard repoint`, or set the pooler's "
        "`shared_pools: false`",
        Problem::Severity::warning};
  }

  [[nodiscard]] std::vector<std::string> get_write_aliases(const Tenants& tenants) const {
    std::vector<std::string> aliases;
    for (const TenantId& tenant : tenants) {
      if (serves(tenant)) {
        aliases.push_back(format_alias_name(pooler_.write_alias, tenant));
      }
    }
    return aliases;
  }

  const Config& config_;
  const PgBouncerConfig& pooler_;
  PoolerConsole console_;
  AliasLoader loader_;
  TypeOids type_oids_;
  PoolerSetup setup_;
  AliasLayout layout_;
  AliasPlanner planner_;
  Aliases staged_aliases_;
  std::set<std::string> checked_roles_;
};

}  // namespace

std::unique_ptr<Router> make_pgbouncer(const Config& config, const PgBouncerConfig& pooler) {
  return std::make_unique<PgBouncer>(config, pooler);
}

}  // namespace pgreshard
