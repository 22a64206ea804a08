#include "cutover/routers/pgbouncer/login_check.hpp"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <list>
#include <ranges>

#include "core/util/system/interrupt.hpp"
#include "cutover/sql/warm_up_backend.hpp"

namespace pgreshard {
namespace {

// Its login makes the pooler run auth_query, as for every role that is not in auth_file.
constexpr const char* kUnknownRole = "pgreshard_unknown_role";
constexpr std::size_t kMaxGuessedRoles = 8;
constexpr std::chrono::seconds kProbeTimeout{5};

bool is_on_this_host(const PgBouncerConfig& pooler) {
  const std::string host = get_pooler_location(pooler.admin)["host"];
  return pooler.publish.empty() &&
         (host.empty() || host.find_first_of("/@") == 0 || host.starts_with("127.") ||
          host == "localhost" || host == "::1");
}

Session open_pooled_session(const std::string& name, ConnectionOptions login) {
  login.emplace("connect_timeout", std::to_string(kProbeTimeout.count()));
  Session session({name, format_connection_string(login)}, {.kind = SessionOptions::Kind::console});
  session.set_deadline(Clock::now() + kProbeTimeout);
  return session;
}

bool is_auth_query_failure(const LoginChallenge& answer_to_unknown_role) {
  return answer_to_unknown_role.is_failure() && answer_to_unknown_role.detail != "no such user";
}

bool have_different_salts(const LoginChallenge& first, const LoginChallenge& second) {
  return first.kind == LoginChallenge::Kind::scram && second.kind == first.kind && first != second;
}

}  // namespace

LoginCheck::LoginCheck(const Config& config, const PgBouncerConfig& pooler, PoolerConsole& console,
                       const PoolerSetup& setup, const AliasLayout& layout,
                       const RouteChange& change)
    : config_(config),
      pooler_(pooler),
      console_(console),
      setup_(setup),
      layout_(layout),
      change_(change),
      location_(get_pooler_location(pooler.admin)) {
  for (const TenantId& tenant : change.tenants) {
    aliases_.insert(format_alias_name(pooler.write_alias, tenant));
  }
}

void LoginCheck::run(std::set<std::string>& checked_roles) {
  databases_ = console_.read_databases();
  pools_ = console_.read_pools();
  if (checked_roles.insert(kUnknownRole).second) {
    check_auth_query();
    for (const Endpoint& probe : pooler_.probes) {
      check_probe(probe);
      checked_roles.insert(parse_connection(probe).at("user"));
    }
  }
  const std::set<std::string> client_roles = find_client_roles();
  for (const std::string& role : client_roles.empty() ? find_listed_roles() : client_roles) {
    if (checked_roles.insert(role).second) {
      check_role(role, !client_roles.empty());
    }
  }
}

std::string LoginCheck::get_entry(const std::string& shard) const {
  return layout_.has_shared_pools ? format_probe_name(shard) : format_pool_name(shard);
}

bool LoginCheck::leads_to(const std::string& entry, const std::string& shard) const {
  const auto found = databases_.find(entry);
  return found != databases_.end() && (found->second.address == layout_.shards.at(shard) ||
                                       found->second.address.database == format_pool_name(shard));
}

// The roles that have used the tenants' aliases, or else some that have used the source.
std::set<std::string> LoginCheck::find_client_roles() const {
  std::set<std::string> tenant_roles;
  std::set<std::string> source_roles;
  for (const PoolerConsole::Pool& pool : pools_) {
    if (is_internal_entry(pool.database) ||
        (pool.client_count == 0 && pool.user == setup_.get("auth_user"))) {
      continue;
    }
    if (aliases_.contains(pool.database)) {
      tenant_roles.insert(pool.user);
    } else if (leads_to(pool.database, change_.source) && source_roles.size() < kMaxGuessedRoles) {
      source_roles.insert(pool.user);
    }
  }
  return tenant_roles.empty() ? source_roles : tenant_roles;
}

// Some roles of auth_file, for a pooler that has had no client since its start.
std::set<std::string> LoginCheck::find_listed_roles() const {
  std::vector<std::string> roles = console_.read_column("SHOW USERS", "name");
  std::erase_if(roles, [&](const std::string& role) {
    return role == "pgbouncer" || role == setup_.get("auth_user") ||
           role == parse_connection(pooler_.admin)["user"];
  });
  return {std::from_range, roles | std::views::take(kMaxGuessedRoles)};
}

void LoginCheck::check_auth_query() const {
  if (setup_.get("auth_user").empty()) {
    return;
  }
  const LoginChallenge destination =
      request_login_challenge(location_, get_entry(change_.destination), kUnknownRole);
  if (is_auth_query_failure(destination) &&
      request_login_challenge(location_, get_entry(change_.source), kUnknownRole) != destination) {
    refuse_failure(setup_.get("auth_user"), destination);
  }
}

void LoginCheck::check_probe(const Endpoint& probe) const {
  ConnectionOptions login = parse_connection(probe);
  if (!login.contains("host") && !login.contains("service")) {
    login.insert_range(location_);
  }
  const std::string role = login.at("user");
  const LoginChallenge destination =
      request_login_challenge(login, get_entry(change_.destination), role);
  if (destination.is_failure()) {
    refuse_failure(role, destination);
  }
  compare_salts(login, role, request_login_challenge(login, get_entry(change_.source), role),
                destination);
  log_in(login);
}

void LoginCheck::check_role(const std::string& role, bool is_in_use) const {
  const LoginChallenge destination =
      request_login_challenge(location_, get_entry(change_.destination), role);
  if (destination.kind == LoginChallenge::Kind::accepted) {
    ConnectionOptions login = location_;
    login["user"] = role;
    log_in(login);
    return;
  }
  const LoginChallenge source = request_login_challenge(location_, get_entry(change_.source), role);
  if (destination.is_failure() && source.kind != LoginChallenge::Kind::rejected) {
    refuse_failure(role, destination);
  }
  // If the role is in use, the pooler may only reject its logins from this host.
  if (destination.is_failure() && !is_in_use) {
    return;
  }
  compare_salts(location_, role, source, destination);
  const bool is_connected = std::ranges::any_of(pools_, [&](const PoolerConsole::Pool& pool) {
    return pool.user == role && pool.server_count > 0 && databases_.contains(pool.database) &&
           databases_.at(pool.database).address == layout_.shards.at(change_.destination);
  });
  if (is_connected || compare_shards(role, source)) {
    return;
  }
  refuse_on_errors(
      {{"router.login-unproven", describe_login(role), "cannot be checked without its password",
        fmt::format("add \"user={}\" to the pooler's `probe`, with the password there or in "
                    "~/.pgpass; or set `probe: none` to cut over unchecked",
                    role),
        is_in_use && pooler_.requires_probe ? Problem::Severity::error
                                            : Problem::Severity::warning}});
}

// With auth_query a new client gets the destination's salt and can log in, but the connected ones
// have given the pooler keys for the source's. A plain-text password gets a new salt each time.
void LoginCheck::compare_salts(const ConnectionOptions& location, const std::string& role,
                               const LoginChallenge& source,
                               const LoginChallenge& destination) const {
  if (have_different_salts(source, destination) &&
      request_login_challenge(location, get_entry(change_.source), role) == source) {
    refuse_salt(role);
  }
}

// Returns whether both shards answer the pooler's login as `role` alike. pg_hba.conf depends on the
// client's address, so only the pooler's own host can tell. `pooled` is the pooler's answer.
bool LoginCheck::compare_shards(const std::string& role, const LoginChallenge& pooled) const {
  const bool is_local = is_on_this_host(pooler_);
  const auto request_from = [&](const std::string& shard) {
    ConnectionOptions location = parse_connection(config_.shard(shard));
    const ShardAddress& address = layout_.shards.at(shard);
    if (is_local) {
      location = {
          {"host", address.host},
          {"port", address.port},
          {"sslmode", setup_.get("server_tls_sslmode") == "disable" ? "disable" : "prefer"}};
    }
    return request_login_challenge(
        location, address.database,
        setup_.options.contains("user") ? setup_.options.at("user") : role);
  };
  const LoginChallenge source = request_from(change_.source);
  const LoginChallenge destination = request_from(change_.destination);
  if (source == pooled && have_different_salts(source, destination)) {
    refuse_salt(role);
  }
  if (is_local && destination.is_failure() && !source.is_failure()) {
    refuse_failure(role, destination);
  }
  return is_local && (destination.kind == LoginChallenge::Kind::accepted ||
                      (destination.kind == LoginChallenge::Kind::scram && destination == source));
}

void LoginCheck::log_in(ConnectionOptions login) const {
  const std::string identify =
      "SELECT extract(epoch FROM pg_catalog.pg_postmaster_start_time()), "
      "pg_catalog.current_database()";
  login["dbname"] = get_entry(change_.destination);
  Keys identity;
  try {
    identity = open_pooled_session(pooler_.admin.name, login).run(identify).values();
  } catch (const OperationError& error) {
    check_interrupt();
    const bool is_late = std::string_view(error.what()).contains("timeout expired") ||
                         dynamic_cast<const TimedOut*>(&error) != nullptr;
    refuse_failure(
        login.at("user"),
        {is_late ? LoginChallenge::Kind::no_answer : LoginChallenge::Kind::rejected, error.what()});
  }
  if (identity != Session(config_.shard(change_.destination)).run(identify).values()) {
    throw PreconditionError(
        Problem{"router.wrong-target", describe_login(login.at("user")),
                "reaches another server or database than the shard's URL does",
                fmt::format("set shards.{}.pooler_target to the address at which the pooler "
                            "reaches that shard's primary",
                            change_.destination)});
  }
  if (layout_.has_shared_pools) {
    warm_up_pool(login);
  }
}

// Holds transactions open until the pool has as many backends as the tenants use now, but takes
// at most half of the pool from its other tenants.
void LoginCheck::warm_up_pool(ConnectionOptions login) const {
  const std::string pool_name = format_pool_name(change_.destination);
  std::int64_t needed_count = 0;
  std::int64_t open_count = 0;
  for (const PoolerConsole::Pool& pool : pools_) {
    if (pool.user == login.at("user")) {
      needed_count += aliases_.contains(pool.database) ? pool.server_count : 0;
      open_count += pool.database == pool_name ? pool.server_count : 0;
    }
  }
  needed_count = std::min(needed_count, databases_.at(pool_name).pool_size / 2);
  login["dbname"] = pool_name;
  try {
    std::list<Session> sessions;
    while (open_count < needed_count && std::ssize(sessions) < needed_count) {
      sessions.push_back(open_pooled_session(pooler_.admin.name, login));
      sessions.back().run("BEGIN; " + std::string(sql::warm_up_backend));
    }
    for (Session& session : sessions) {
      session.rollback();
    }
  } catch (const OperationError& error) {
    check_interrupt();
    spdlog::debug("cannot warm up {}: {}", pool_name, error.what());
  }
}

void LoginCheck::refuse_failure(const std::string& role, const LoginChallenge& answer) const {
  if (answer.kind == LoginChallenge::Kind::no_answer) {
    throw TimedOut(fmt::format("{}: {}", describe_login(role), answer.detail));
  }
  throw PreconditionError(Problem{
      "router.login-failed", describe_login(role), "fails: " + answer.detail,
      fmt::format("give the role the same password verifier, pg_hba.conf rules and CONNECT right "
                  "on {} as on {}; PgBouncer's log has the server's error",
                  change_.destination, change_.source)});
}

void LoginCheck::refuse_salt(const std::string& role) const {
  throw PreconditionError(Problem{
      "router.scram-salt", describe_login(role),
      fmt::format("would fail: the pooler holds SCRAM keys for the role's salt on {}, and {} has "
                  "another salt",
                  change_.source, change_.destination),
      fmt::format("copy the verifier: read pg_authid.rolpassword on {}, and run ALTER ROLE ... "
                  "PASSWORD 'SCRAM-SHA-256$...' on {}",
                  change_.source, change_.destination)});
}

std::string LoginCheck::describe_login(const std::string& role) const {
  return fmt::format("the login of role {} to shard {} through {}", role, change_.destination,
                     pooler_.admin.name);
}

bool can_authenticate_through_pool(const PgBouncerConfig& pooler, const std::string& shard) {
  return !is_auth_query_failure(request_login_challenge(get_pooler_location(pooler.admin),
                                                        format_probe_name(shard), kUnknownRole));
}

bool has_pool_been_used(PoolerConsole& console, const std::string& shard) {
  return std::ranges::contains(console.read_pools(), format_pool_name(shard),
                               &PoolerConsole::Pool::database);
}

bool can_connect_to_pool(const PgBouncerConfig& pooler, PoolerConsole& console,
                         const std::string& shard) {
  ConnectionOptions login = parse_connection(pooler.admin);
  login["dbname"] = format_probe_name(shard);
  login["connect_timeout"] = "2";
  try {
    open_pooled_session(pooler.admin.name, login);
  } catch (const OperationError& error) {
    check_interrupt();
    spdlog::debug("{}", error.what());
  }
  return has_pool_been_used(console, shard);
}

}  // namespace pgreshard
