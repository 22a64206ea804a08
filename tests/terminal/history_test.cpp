#include <csignal>
#include <set>
#include <sstream>

#include "tests/move/scenario.hpp"

namespace pgreshard::test {

TEST_CASE("the history says who ran what, and which stages followed") {
  const InstalledLedger fleet;
  fleet.ok(move_first({"--dry-run"}));
  fleet.kill_at("backfill-chunk", move_first());
  CHECK(fleet.run({"resume"}, {{"SUDO_USER", "operator"}}).code == 0);
  fleet.expect(1, {"abort", "2"});
  fleet.expect(2, {"move", "3", "--to", "postgresql://u:hunter2@127.0.0.1/shop"});
  fleet.ok({"status"});

  std::vector<std::string> commands;
  std::vector<std::string> stages;
  const auto history = fleet.json({"history"}).at("history");
  for (const auto& entry : history) {
    if (entry.contains("stage")) {
      stages.push_back(entry.at("stage"));
      CHECK(entry.at("tenants") == nlohmann::json{"1"});
    } else {
      commands.push_back(fmt::format("{} {}", entry.at("command").at(0).get<std::string>(),
                                     entry.value("exit_code", -1)));
    }
  }
  CHECK(commands == Arguments{"install 0", "move -1", "resume 0", "abort 1", "move 2"});
  CHECK(stages.front() == "backfill");
  CHECK(stages.back() == "hold");
  CHECK_THAT(history.dump(), Catch::Contains("operator as ") && !Catch::Contains("hunter2"));

  CHECK(fleet.json({"history", "02"}).at("history").size() == 1);
  CHECK(fleet.ok({"history", "1", "--limit", "1"}).output_contains("move 1, tenant 1: hold"));
  fleet.expect(2, {"history", "--limit", "0"});
}

TEST_CASE("with --log-json every log line is an object") {
  const InstalledLedger fleet;
  std::istringstream lines(fleet.ok(move_first({"--log-json"})).err +
                           fleet.expect(1, {"abort", "2", "--log-json"}).err);
  std::set<std::string> levels;
  for (std::string line; std::getline(lines, line);) {
    const auto entry = nlohmann::json::parse(line);
    CHECK_THAT(entry.at("time"), Catch::Matches(R"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z)"));
    CHECK(entry.at("message") != "");
    levels.insert(entry.at("level"));
  }
  CHECK(levels.contains("info"));
  CHECK(levels.contains("error"));
}

TEST_CASE("Ctrl-C ends a command that only follows as a success") {
  const InstalledLedger fleet;
  const Arguments follow = move_first({"--until", "verify", "--follow"});
  Process early = fleet.freeze_at("backfill-chunk", follow);
  early.signal(SIGINT);
  early.thaw();
  require_exit(early, 3);

  Process follower = fleet.start(follow);
  REQUIRE(wait_until([&] {
    return fleet["main"].count("pgreshard.move_tenants", "stage = 'verify' AND complete") == 1;
  }));
  const Outcome outcome = follower.interrupt();
  INFO(outcome);
  CHECK(outcome.code == 0);
  CHECK(outcome.output_contains("pgreshard cutover"));
  CHECK_FALSE(outcome.output_contains("error"));
}

}  // namespace pgreshard::test
