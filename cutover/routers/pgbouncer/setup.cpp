#include "cutover/routers/pgbouncer/setup.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <list>
#include <random>
#include <regex>

#include "cutover/routers/pgbouncer/ini_file.hpp"

namespace pgreshard {
namespace {

PoolerOptions read_wildcard_options(const PoolerSetup& setup, const PgBouncerConfig& pooler,
                                    const IniFile& ini_file) {
  const std::optional<PoolerOptions>& options = ini_file.wildcard_options;
  if (!options && !pooler.options) {
    throw PreconditionError(Problem{
        "router.unknown-options", pooler.admin.name,
        fmt::format("has a `*` entry whose options the aliases need, but they cannot be read from "
                    "{} on this host",
                    setup.get("conffile")),
        "repeat them in the pooler's `options`, as in \"auth_user=pgbouncer\", or set "
        "`options: \"\"` if the entry has none"});
  }
  PoolerOptions kept = options.value_or(PoolerOptions{});
  if (kept.erase("password") > 0 && !pooler.options) {
    throw PreconditionError(
        Problem{"router.unknown-options", pooler.admin.name,
                "its `*` entry has a password, which must not be copied to the alias file",
                "put that user and password in PgBouncer's auth_file, and set the pooler's "
                "`options` to \"user=NAME\""});
  }
  for (const char* name : {"host", "port", "dbname"}) {
    kept.erase(name);
  }
  return kept;
}

std::string get_listen_host(const PoolerSetup& setup) {
  const std::string addresses = setup.get("listen_addr");
  const std::string first = addresses.substr(0, addresses.find_first_of(", "));
  if (first == "*" || first == "0.0.0.0") {
    return "127.0.0.1";
  }
  return first == "::" ? "::1" : first;
}

// Returns the setting that prevents an alias from leading to a pool in the same PgBouncer, or an
// empty string.
std::string find_loopback_obstacle(PoolerConsole& console, const PoolerSetup& setup,
                                   const IniFile& ini_file) {
  // An alias's idle connections would occupy the pool's server connections.
  if (setup.get("pool_mode") == "session" ||
      std::ranges::contains(console.read_column("SHOW USERS", "pool_mode"), "session")) {
    return "pool_mode = session";
  }
  // The aliases' connections count towards it, and could leave none for the pool.
  // Only recent releases show the limits of [users].
  if (setup.get("max_user_connections") != "0" || ini_file.has_user_connection_limit ||
      std::ranges::any_of(
          console.read_column("SHOW USERS", "max_user_connections"),
          [](const std::string& limit) { return !limit.empty() && limit != "0"; })) {
    return "max_user_connections";
  }
  // The other types depend on the client's address or certificate.
  if (const std::string type = setup.get("auth_type");
      type != "trust" && type != "md5" && type != "scram-sha-256") {
    return "auth_type = " + type;
  }
  const auto requires_tls = [&](const std::string& name) {
    return setup.get(name) == "require" || setup.get(name).starts_with("verify");
  };
  if (setup.get("unix_socket_dir").empty() &&
      (requires_tls("server_tls_sslmode") || requires_tls("client_tls_sslmode"))) {
    return "mandatory TLS without a unix_socket_dir";
  }
  return "";
}

void refuse_disruptive_reload(PoolerConsole& console, const PoolerSetup& setup,
                              const PgBouncerConfig& pooler) {
  static const std::regex before_1_24(R"(PgBouncer 1\.(1?\d|2[0-3])\b)");
  if (pooler.allow_reconnects || setup.get("server_tls_sslmode") == "disable") {
    return;
  }
  if (const std::string version = console.run("SHOW VERSION").front().text(0);
      std::regex_search(version, before_1_24)) {
    throw PreconditionError(Problem{
        "router.reload-reconnects", pooler.admin.name,
        fmt::format("is {} with server_tls_sslmode = {}, where each RELOAD closes the server "
                    "connections of every tenant",
                    version, setup.get("server_tls_sslmode")),
        "upgrade to PgBouncer 1.24, or set server_tls_sslmode = disable if the shards use no "
        "TLS, or accept the reconnections with the pooler's `allow_reconnects: true`"});
  }
}

bool has_unix_admin(const PgBouncerConfig& pooler) {
  return get_pooler_location(pooler.admin)["host"].find_first_of("/@") == 0;
}

// No command lists the processes on a port, but the kernel spreads connections evenly over them.
// So each listed process gets a client with a unique name, which every sample must see.
void refuse_unlisted_processes(const PoolerSetup& setup, const Config& config,
                               const PgBouncerConfig& pooler) {
  // The samples miss an unlisted process with a probability of about e^-kSamplesPerProcess.
  constexpr std::size_t kSamplesPerProcess = 12;
  const std::string label = fmt::format("pgreshard {:x}", std::random_device()());
  ConnectionOptions shared_port = parse_connection(pooler.admin);
  std::list<PoolerConsole> listed;
  for (const PgBouncerConfig& other : config.pgbouncers) {
    if (&other == &pooler || (has_unix_admin(pooler) && has_unix_admin(other))) {
      listed.emplace_back(other.admin, label).run("SHOW VERSION");
    }
  }
  if (has_unix_admin(pooler)) {
    shared_port["host"] = get_listen_host(setup);
  }
  for (std::size_t index = 0; index < kSamplesPerProcess * (listed.size() + 1); ++index) {
    PoolerConsole sample({pooler.admin.name, format_connection_string(shared_port)});
    if (!std::ranges::contains(sample.read_column("SHOW CLIENTS", "application_name"), label)) {
      throw PreconditionError(Problem{
          "router.unlisted-process", pooler.admin.name,
          fmt::format("shares port {} with another PgBouncer process (so_reuseport), which a "
                      "cutover would not repoint",
                      setup.get("listen_port")),
          "give each process its own unix_socket_dir, and its own entry in router.pgbouncer with "
          "that directory as the host of `admin`"});
    }
  }
}

}  // namespace

std::string PoolerSetup::get(const std::string& name) const {
  if (options.contains(name)) {
    return options.at(name);
  }
  return settings.contains(name) ? settings.at(name) : "";
}

PoolerSetup read_pooler_setup(PoolerConsole& console, const PgBouncerConfig& pooler) {
  PoolerSetup setup{.settings = console.read_settings(),
                    .wildcard = console.find_wildcard(),
                    .options = pooler.options.value_or(PoolerOptions{})};
  const IniFile ini_file =
      pooler.publish.empty() ? read_ini_file(setup.get("conffile"), pooler.file) : IniFile{};
  if (setup.wildcard) {
    setup.options.merge(read_wildcard_options(setup, pooler, ini_file));
  }
  if (!pooler.shared_pools) {
    setup.loopback_obstacle = find_loopback_obstacle(console, setup, ini_file);
  }
  if (pooler.shared_pools.value_or(setup.loopback_obstacle.empty())) {
    // An entry without a host leads to the Unix socket of the process that reads it.
    setup.loopback = {.host = setup.get("unix_socket_dir").empty() ? get_listen_host(setup) : "",
                      .port = setup.get("listen_port")};
  }
  return setup;
}

void validate_pooler_setup(PoolerConsole& console, const PoolerSetup& setup, const Config& config,
                           const PgBouncerConfig& pooler) {
  refuse_disruptive_reload(console, setup, pooler);
  if (setup.get("so_reuseport") == "1" && !setup.get("listen_addr").empty()) {
    refuse_unlisted_processes(setup, config, pooler);
  }
}

}  // namespace pgreshard
