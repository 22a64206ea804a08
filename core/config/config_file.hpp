#pragma once

#include <string>
#include <string_view>

#include "core/config/config.hpp"

namespace pgreshard {

// Throws UsageError that gives the file, the line and the cause.
Config read_config(const std::string& path);
// The same for `text`, as if it had been read from `path`.
Config parse_config(const std::string& path, const std::string& text);

// Shard names end up in SQL, in routers' files and in metrics, so they are plain words.
bool is_shard_name(std::string_view name);
inline constexpr std::string_view kShardNameRule =
    "a shard's name has up to 63 letters, digits, dots, hyphens and underscores";

}  // namespace pgreshard
