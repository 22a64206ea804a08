#include "core/config/router_config.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/config/config_values.hpp"
#include "core/config/pooler_options.hpp"
#include "core/postgres/connection/connection_string.hpp"

namespace pgreshard {
namespace {

std::string read_alias(const YamlValue& value) {
  if (!value.text().contains("{tenant}")) {
    value.fail("expected a name that holds {tenant}, in quotes, as in \"tenant_{tenant}\"");
  }
  return value.text();
}

bool read_boolean(const YamlValue& value) {
  return value.one_of({"true", "false"}) == "true";
}

void read_probes(const YamlValue& value, PgBouncerConfig& pooler) {
  pooler.requires_probe = false;
  if (value.is_text() && value.text() == "none") {
    return;
  }
  for (const YamlValue& item : value.items()) {
    pooler.probes.push_back(validate_endpoint(item, {pooler.admin.name, item.text()}));
    if (!parse_connection(pooler.probes.back()).contains("user")) {
      item.fail("expected a connection string with the application's role, as in \"user=app\"");
    }
  }
}

PgBouncerConfig read_pooler(const YamlValue& value, const std::string& config_path,
                            std::size_t number) {
  value.allow_keys({"admin", "file", "publish", "write_alias", "read_alias", "tenants", "options",
                    "pool_options", "shared_pools", "probe", "allow_reconnects"});
  const YamlValue& admin = value.required("admin");
  PgBouncerConfig pooler{
      .admin = validate_endpoint(admin, {fmt::format("pgbouncer {}", number), admin.text()}),
      .file = resolve_relative_path(config_path, value.required("file").text()),
      .publish = read_command(value, "publish", config_path)};
  read_key(value, "write_alias", pooler.write_alias, read_alias);
  read_key(value, "read_alias", pooler.read_alias, read_alias);
  if (pooler.read_alias == pooler.write_alias) {
    value.required("read_alias").fail("must differ from write_alias");
  }
  if (const YamlValue* tenants = value.find("tenants");
      tenants != nullptr && !(tenants->is_text() && tenants->text() == "all")) {
    pooler.tenants = read_tenants(*tenants);
  }
  read_key(value, "options", pooler.options, read_pooler_options);
  read_key(value, "pool_options", pooler.pool_options, read_pooler_options);
  read_key(value, "shared_pools", pooler.shared_pools, read_boolean);
  read_key(value, "allow_reconnects", pooler.allow_reconnects, read_boolean);
  if (const YamlValue* probe = value.find("probe")) {
    read_probes(*probe, pooler);
  }
  return pooler;
}

CommandRouterConfig read_command_router(const YamlValue& value, const std::string& config_path) {
  value.allow_keys({"pause", "repoint", "resume"});
  const auto read_required = [&](std::string_view key) {
    const YamlValue& entry = value.required(key);
    CommandLine command = read_command(value, key, config_path);
    if (command.empty()) {
      entry.fail("expected a program and its arguments, as in [./router, pause]");
    }
    return command;
  };
  return {read_required("pause"), read_required("repoint"), read_required("resume")};
}

}  // namespace

std::string read_pooler_target(const YamlValue& value) {
  const Endpoint target = validate_endpoint(value, {"pooler_target", value.text()});
  const ConnectionOptions options = parse_connection(target);
  if (!options.contains("host") || std::ranges::any_of(options, [](const auto& option) {
        const auto& [name, text] = option;
        return name != "dbname" && ((name != "host" && name != "port") || text.contains(','));
      })) {
    value.fail("expected one host, and optionally port and dbname, as in \"host=db1 port=5432\"");
  }
  return target.connection;
}

void read_routers(const YamlValue& section, Config& config) {
  section.allow_keys({"pgbouncer", "command"});
  if (const YamlValue* list = section.find("pgbouncer")) {
    for (const YamlValue& item : list->items()) {
      config.pgbouncers.push_back(read_pooler(item, config.path, config.pgbouncers.size() + 1));
    }
  }
  if (const YamlValue* list = section.find("command")) {
    for (const YamlValue& item : list->items()) {
      config.command_routers.push_back(read_command_router(item, config.path));
    }
  }
}

}  // namespace pgreshard
