#pragma once

#include "tests/support/harness.hpp"

namespace pgreshard::test {

inline Arguments make_init_arguments(const Fleet& fleet, const std::string& option,
                                     const std::string& value) {
  return {"init", "--source", fleet["main"].url(), "--shard", "s1=" + fleet["s1"].url(), "--force",
          option, value};
}

inline std::string read_draft(const Fleet& fleet) {
  return read_file(fleet.directory() / "pgreshard.yaml");
}

/// Runs init, and returns the file that it wrote.
inline std::string get_drafted(const Fleet& fleet, const std::string& option,
                               const std::string& value) {
  fleet.ok(make_init_arguments(fleet, option, value));
  return read_draft(fleet);
}

/// Uncomments the line of the draft that starts with `entry`, as an operator would.
inline void accept_suggestion(const Fleet& fleet, const std::string& entry) {
  std::string text = read_draft(fleet);
  const std::size_t position = text.find("  # " + entry);
  REQUIRE(position != std::string::npos);
  write_file(fleet.directory() / "pgreshard.yaml", text.erase(position + 2, 2));
}

}  // namespace pgreshard::test
