#pragma once

#include "core/config/config.hpp"
#include "core/config/yaml_value.hpp"

namespace pgreshard {

// Reads shards.NAME.pooler_target.
std::string read_pooler_target(const YamlValue& value);

// Reads the `router` section into `config`, whose `path` must be set.
void read_routers(const YamlValue& section, Config& config);

}  // namespace pgreshard
