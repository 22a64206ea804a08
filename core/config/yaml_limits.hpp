#pragma once

#include <string>

#include "core/util/units.hpp"

namespace pgreshard {

// Room for a plan of 100,000 tenants.
inline constexpr std::int64_t kMaxYamlFileBytes = 16 * kMegabyte;

// Reads the text without building anything, and throws a YAML::Exception if loading it would take
// too much memory or never end.
void require_loadable_yaml(const std::string& text);

// The loader refuses a literal U+00A0. `text` must have it only inside double quotes.
std::string escape_non_breaking_spaces(const std::string& text);

}  // namespace pgreshard
