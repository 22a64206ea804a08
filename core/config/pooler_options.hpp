#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/config/config.hpp"
#include "core/config/yaml_value.hpp"

// PgBouncer's connection strings. Unlike libpq's, they escape a quote by doubling it.
namespace pgreshard {

// Returns nullopt if PgBouncer would reject the syntax of `text`.
std::optional<PoolerOptions> parse_pooler_options(std::string_view text);

// Omits empty values, which PgBouncer rejects. Throws UsageError for a value with a line break.
std::string format_pooler_options(const PoolerOptions& options);

// Reads `options` or `pool_options` of a pooler. Refuses an address and a password.
PoolerOptions read_pooler_options(const YamlValue& value);

}  // namespace pgreshard
