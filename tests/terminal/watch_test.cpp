#include <regex>
#include <sstream>

#include "tests/support/harness.hpp"

namespace pgreshard::test {
namespace {

constexpr int window_rows = 8;
constexpr std::size_t window_columns = 50;

// The first screen of `status --watch` in a small terminal.
std::string capture_screen(const Fleet& fleet, const std::string& no_color) {
  const Process watch(
      {.command = {"script", "--quiet", "--flush", "--command",
                   fmt::format("stty rows {} cols {}; exec \"$BINARY\" status --watch", window_rows,
                               window_columns),
                   "/dev/null"},
       .environment = {{"BINARY", get_binary_path()}, {"TERM", "xterm"}, {"NO_COLOR", no_color}},
       .directory = fleet.directory()});
  REQUIRE(wait_until([&] { return watch.out().contains("\x1b[J"); }));
  return watch.out().substr(0, watch.out().find("\x1b[J"));
}

}  // namespace

TEST_CASE("status --watch fits the window, shows names as text, and respects NO_COLOR") {
  const InstalledFleet fleet({.schema = R"(
    CREATE TABLE notes (tenant_id text PRIMARY KEY);
    INSERT INTO notes SELECT E'\x1b[5m' || n FROM generate_series(1, 6) n)"});
  for (int n = 1; n <= 6; ++n) {
    fleet.ok({"move", fmt::format("\x1b[5m{}", n), "--to", "s1", "--until", "planned"});
  }
  const std::regex colour("\x1b\\[[0-9;]*m");
  CHECK(std::regex_search(capture_screen(fleet, ""), colour));

  const std::string screen = capture_screen(fleet, "1");
  INFO(screen);
  CHECK_FALSE(std::regex_search(screen, colour));
  CHECK_THAT(screen, Catch::Contains("\\x1b[5m1") && Catch::Contains("and 3 more lines"));
  std::istringstream lines(std::regex_replace(screen, std::regex("\x1b\\[[?0-9]*[a-zA-Z]|\r"), ""));
  int rows = 0;
  for (std::string line; std::getline(lines, line); ++rows) {
    CHECK(line.size() <= window_columns);
  }
  CHECK(rows == window_rows - 1);
}

}  // namespace pgreshard::test
