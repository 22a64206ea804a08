#include "tests/move/scenario.hpp"

namespace pgreshard::test {

TEST_CASE("two idle streams from one source commit at most once a second each") {
  const InstalledLedger fleet;
  const Process first = fleet.start(move_first({"--until", "replay", "--follow"}));
  const Process second = fleet.start({"move", "2", "--to", "s1", "--until", "replay", "--follow"});
  REQUIRE(wait_until([&] {
    return fleet["main"].count("pgreshard.moves", "progress->>'activity' = 'following'") == 2;
  }));
  // Each transaction that writes takes an id, on the directory's server or the destination's.
  const auto count_commits = [&] {
    const std::string next_id = "SELECT pg_snapshot_xmax(pg_current_snapshot())";
    return fleet["main"].admin().number(next_id) + fleet["s1"].admin().number(next_id);
  };

  const auto started = std::chrono::steady_clock::now();
  const std::int64_t earlier_count = count_commits();
  std::this_thread::sleep_for(std::chrono::seconds(7));
  const std::int64_t commit_count = count_commits() - earlier_count;
  const auto elapsed =
      std::chrono::ceil<std::chrono::seconds>(std::chrono::steady_clock::now() - started);

  CHECK(commit_count <= 2 * elapsed.count());
  fleet["main"].app().run(insert_entry("after the idle period"));
  CHECK(wait_until(
      [&] { return fleet["s1"].count("entries", "token = 'after the idle period'") == 1; }));
}

}  // namespace pgreshard::test
