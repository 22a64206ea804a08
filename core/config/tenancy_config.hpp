#pragma once

#include "core/config/config.hpp"
#include "core/config/yaml_value.hpp"

namespace pgreshard {

// The sections `tenant` and `tables` of the configuration.
TenancyConfig read_tenancy(const YamlValue& root);

// A table or a sequence, with or without its schema, written as in SQL.
ConfiguredName read_relation_name(const YamlValue& value);

// `text` is a name in which `*` stands for any text. An error points at `value`.
ConfiguredName read_name_pattern(const YamlValue& value, const std::string& text);

}  // namespace pgreshard
