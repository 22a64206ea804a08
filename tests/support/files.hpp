#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace pgreshard::test {

/// A new empty directory, removed when the test process ends, even if it is killed.
std::filesystem::path create_temp_directory();

/// A path inside the checkout, such as "bench/workload/schema.sql".
std::filesystem::path get_source_path(std::string_view relative);

/// The directory in which the tests were built. The binary under test may be elsewhere.
std::filesystem::path get_build_directory();

std::string read_file(const std::filesystem::path& path);
void write_file(const std::filesystem::path& path, std::string_view text);

}  // namespace pgreshard::test
