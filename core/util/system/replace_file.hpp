#pragma once

#include <filesystem>
#include <string>

namespace pgreshard {

// Empty if there is no such file.
std::string read_file_text(const std::filesystem::path& path);

// Replaces the file atomically and durably with `text`. The new file is world-readable. Throws
// std::system_error.
void replace_file(const std::filesystem::path& path, const std::string& text);

}  // namespace pgreshard
