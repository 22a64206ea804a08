#pragma once

#include <sstream>

#include "tests/support/harness.hpp"

namespace pgreshard::test {

inline std::string extract_shell_blocks(const std::string& markdown) {
  std::istringstream lines(markdown);
  std::string script;
  bool inside = false;
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("```")) {
      inside = line == "```sh";
    } else if (inside) {
      script += line + '\n';
    }
  }
  return script;
}

/// Runs the `sh` blocks of a page of the manual as one script, and throws if a command fails.
inline Outcome follow_page(const std::string& page, Environment environment) {
  const auto get_parent_directory = [](const std::filesystem::path& program) {
    return program.parent_path().string();
  };
  environment["PATH"] =
      fmt::format("{}:{}:{}", get_parent_directory(get_binary_path()),
                  get_parent_directory(get_postgres_program("psql")), std::getenv("PATH"));
  const std::filesystem::path directory = create_temp_directory();
  std::filesystem::create_directory_symlink(get_source_path("examples"), directory / "examples");
  return run_checked(
      {.command = {"bash", "-euxc", extract_shell_blocks(read_file(get_source_path(page)))},
       .environment = environment,
       .directory = directory});
}

}  // namespace pgreshard::test
