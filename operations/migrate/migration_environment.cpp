#include <fmt/format.h>
#include <libpq-fe.h>
#include <spdlog/spdlog.h>

#include <array>
#include <boost/algorithm/string.hpp>
#include <boost/process/environment.hpp>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "core/postgres/connection/connection_string.hpp"
#include "core/postgres/errors.hpp"
#include "operations/migrate/migration_command.hpp"

namespace pgreshard {
namespace {

// The options of our connection that the child needs too, with their variables. None identifies us.
const std::map<std::string, std::string> kForwardedOptions{
    {"hostaddr", "PGHOSTADDR"}, {"options", "PGOPTIONS"},         {"sslcrl", "PGSSLCRL"},
    {"sslmode", "PGSSLMODE"},   {"sslrootcert", "PGSSLROOTCERT"},
};

// The options with which libpq has connected, without those that have its compiled default.
ConnectionOptions resolve_connection_options(const Endpoint& endpoint) {
  const std::string connection_string =
      format_connection_string(get_connection_options(endpoint, "pgreshard migrate"));
  const std::unique_ptr<PGconn, decltype(&PQfinish)> connection(
      PQconnectdb(connection_string.c_str()), PQfinish);
  if (PQstatus(connection.get()) != CONNECTION_OK) {
    throw Unreachable(
        fmt::format("cannot connect to {}: {}", endpoint.name, PQerrorMessage(connection.get())),
        connection_string);
  }
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> list(
      PQconninfo(connection.get()), PQconninfoFree);
  ConnectionOptions options;
  for (const PQconninfoOption* option = list.get(); option->keyword != nullptr; ++option) {
    if (option->val != nullptr &&
        std::string_view(option->val) != (option->compiled == nullptr ? "" : option->compiled)) {
      options[option->keyword] = option->val;
    }
  }
  options["host"] = PQhost(connection.get());
  options["port"] = PQport(connection.get());
  if (options.contains("hostaddr")) {
    options["hostaddr"] = PQhostaddr(connection.get());
  }
  return options;
}

std::string encode_url_component(std::string_view text) {
  std::string encoded;
  for (const char character : text) {
    const auto byte = static_cast<unsigned char>(character);
    const bool is_unreserved =
        (byte < 0x80 && std::isalnum(byte) != 0) || std::string_view("-._~").contains(character);
    encoded += is_unreserved ? std::string(1, character) : fmt::format("%{:02X}", byte);
  }
  return encoded;
}

std::string format_database_url(ConnectionOptions options) {
  std::vector<std::string> parameters;
  for (const auto& [option, variable] : kForwardedOptions) {
    if (!options[option].empty()) {
      parameters.push_back(option + "=" + encode_url_component(options[option]));
    }
  }
  const std::string& host = options["host"];
  const bool is_ipv6 = host.contains(':') && !host.contains('/');
  return fmt::format("postgresql://{}@{}:{}/{}{}{}", encode_url_component(options["user"]),
                     is_ipv6 ? "[" + host + "]" : encode_url_component(host), options["port"],
                     encode_url_component(options["dbname"]), parameters.empty() ? "" : "?",
                     fmt::join(parameters, "&"));
}

std::set<std::string> list_own_passwords(const Config& config) {
  std::vector<Endpoint> endpoints(config.shards.begin(), config.shards.end());
  endpoints.push_back(config.directory.value_or(Endpoint{}));
  for (const PgBouncerConfig& pgbouncer : config.pgbouncers) {
    endpoints.push_back(pgbouncer.admin);
  }
  std::set<std::string> passwords;
  for (const Endpoint& endpoint : endpoints) {
    ConnectionOptions options = parse_connection(endpoint);
    passwords.insert({options["password"], options["sslpassword"]});
  }
  const char* variable = std::getenv("PGPASSWORD");
  passwords.insert(variable == nullptr ? "" : variable);
  passwords.erase("");
  return passwords;
}

// A short or default password may occur in any text, such as "postgres" in PATH.
bool is_distinctive_password(const std::string& password) {
  constexpr std::size_t kMinDistinctiveLength = 8;
  return password.size() >= kMinDistinctiveLength && password != "postgres" &&
         password != "postgresql" && password != "password";
}

bool contains_password(const std::string& value, const std::string& password) {
  const std::string json_string =
      nlohmann::json(password).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  const std::array encodings{password, encode_url_component(password),
                             json_string.substr(1, json_string.size() - 2)};
  return value == password || std::ranges::any_of(encodings, [&](const std::string& encoded) {
           return is_distinctive_password(password)
                      ? value.contains(encoded)
                      : boost::icontains(value, "password=" + encoded) ||
                            value.contains(":" + encoded + "@");
         });
}

bool has_password(const std::string& value, const std::set<std::string>& passwords) {
  if (std::ranges::any_of(passwords, [&](const std::string& password) {
        return contains_password(value, password);
      })) {
    return true;
  }
  try {
    ConnectionOptions options = parse_connection({"", value});
    return passwords.contains(options["password"]) || passwords.contains(options["sslpassword"]);
  } catch (const UsageError&) {
    return false;
  }
}

}  // namespace

Environment read_inherited_environment(const Config& config,
                                       const std::set<std::string>& kept_variables) {
  const std::set<std::string> passwords = list_own_passwords(config);
  Environment environment;
  std::set<std::string> removed_names;
  for (const auto& variable : boost::this_process::environment()) {
    const std::string name = variable.get_name();
    if (name == "PGUSER" || kept_variables.contains(name) ||
        !has_password(variable.to_string(), passwords)) {
      environment[name] = variable.to_string();
    } else {
      removed_names.insert(name);
    }
  }
  if (!removed_names.empty()) {
    spdlog::info(
        "the command does not get these variables, which contain a password of pgreshard: {}; "
        "--keep-env passes them on [migrate.variable-removed]",
        fmt::join(removed_names, ", "));
  }
  return environment;
}

Environment build_migration_environment(Environment environment, const Endpoint& target,
                                        const std::string& target_name, const std::string& token) {
  // Either would override PGHOST.
  environment.erase("PGSERVICE");
  environment.erase("PGHOSTADDR");

  ConnectionOptions options = resolve_connection_options(target);
  if (const char* own_options = std::getenv("PGOPTIONS")) {
    options["options"] = own_options;
  }
  // Without it, a backend finishes its statement and may commit after its client was killed.
  options["options"] += options["options"].empty() ? "" : " ";
  options["options"] += "-c client_connection_check_interval=250";
  if (!token.empty()) {
    options["options"] += " -c pgreshard.migration_token=" + token;
  }
  for (const auto& [option, variable] : kForwardedOptions) {
    if (options.contains(option)) {
      environment[variable] = options[option];
    }
  }
  options["user"] = environment.try_emplace("PGUSER", options["user"]).first->second;
  environment["PGAPPNAME"] = kCommandApplicationName;
  environment["PGHOST"] = options["host"];
  environment["PGPORT"] = options["port"];
  environment["PGDATABASE"] = options["dbname"];
  environment["DATABASE_URL"] = format_database_url(options);
  environment["PGRESHARD_SHARD"] = target_name;
  return environment;
}

}  // namespace pgreshard
