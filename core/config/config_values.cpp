#include "core/config/config_values.hpp"

#include <filesystem>

#include "core/postgres/connection/connection_string.hpp"
#include "core/util/errors.hpp"

namespace pgreshard {

Endpoint validate_endpoint(const YamlValue& place, Endpoint endpoint) {
  try {
    if (parse_connection(endpoint).empty()) {
      throw UsageError("the connection string is empty");
    }
  } catch (const UsageError& error) {
    place.fail(error.what());
  }
  return endpoint;
}

Tenants read_tenants(const YamlValue& value) {
  Tenants tenants;
  for (std::string& text : value.to_strings()) {
    tenants.push_back({std::move(text)});
  }
  return tenants;
}

std::string resolve_relative_path(const std::string& config_path, const std::string& path) {
  return (std::filesystem::absolute(config_path).parent_path() / path).lexically_normal();
}

CommandLine read_command(const YamlValue& section, std::string_view key,
                         const std::string& config_path) {
  const YamlValue* value = section.find(key);
  if (value == nullptr) {
    return {};
  }
  if (value->is_text()) {
    value->fail("expected a list, as in [./notify, before]: no shell splits a command into words");
  }
  CommandLine command = value->to_strings();
  if (!command.empty() && command.front().contains('/')) {
    command.front() = resolve_relative_path(config_path, command.front());
  }
  return command;
}

}  // namespace pgreshard
