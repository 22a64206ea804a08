#pragma once

#include <filesystem>
#include <optional>

#include "core/config/config.hpp"

namespace pgreshard {

// What the admin console does not show.
struct IniFile {
  std::optional<PoolerOptions> wildcard_options;  // the parameters of the `*` entry
  bool has_user_connection_limit = false;         // max_user_connections in [users]
};

// Reads `ini_file` and the files that it includes. The result is empty if `ini_file` does not
// include `alias_file`, and so may belong to another pooler. A relative `ini_file` is looked for
// beside `alias_file`.
IniFile read_ini_file(const std::filesystem::path& ini_file,
                      const std::filesystem::path& alias_file);

}  // namespace pgreshard
