#pragma once

#include <functional>

#include "core/config/config.hpp"
#include "core/config/yaml_value.hpp"

// Readers that several sections of the configuration file share.
namespace pgreshard {

// Sets `target` if the section has the key.
template <typename Target, typename Reader>
void read_key(const YamlValue& section, std::string_view key, Target& target, Reader reader) {
  if (const YamlValue* value = section.find(key)) {
    target = std::invoke(reader, *value);
  }
}

Endpoint validate_endpoint(const YamlValue& place, Endpoint endpoint);

Tenants read_tenants(const YamlValue& value);

// A relative path means the same file from whichever directory the command is run.
std::string resolve_relative_path(const std::string& config_path, const std::string& path);

CommandLine read_command(const YamlValue& section, std::string_view key,
                         const std::string& config_path);

}  // namespace pgreshard
