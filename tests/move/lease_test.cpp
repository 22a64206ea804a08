#include "tests/move/scenario.hpp"

namespace pgreshard::test {

TEST_CASE("a lease whose connection is terminated takes its advisory lock again", "[J3]") {
  const InstalledLedger fleet;
  Process follower = fleet.start(move_first({"--until", "replay", "--follow"}));
  REQUIRE(wait_until([&] {
    return fleet["main"].count("pgreshard.move_tenants", "stage = 'replay' AND complete") == 1;
  }));
  const auto find_lock_holders = [&] {
    return fleet["main"].admin().column(
        "SELECT pid FROM pg_locks, pgreshard.moves WHERE locktype = 'advisory' AND granted "
        "AND classid::bigint << 32 | objid::bigint = hashtextextended('pgreshard lease', "
        "lease_epoch)");
  };
  const auto terminated = find_lock_holders();
  REQUIRE(terminated.size() == 1);
  const std::string epoch = fleet["main"].value("SELECT lease_epoch FROM pgreshard.moves");
  fleet["main"].admin().run("SELECT pg_terminate_backend(" + terminated.front() + ")");

  REQUIRE(wait_until([&] {
    const auto holders = find_lock_holders();
    return holders.size() == 1 && holders != terminated;
  }));
  CHECK(fleet.json({"status"}).at("moves").at(0).at("running") == true);
  CHECK(fleet["main"].value("SELECT lease_epoch FROM pgreshard.moves") == epoch);
}

TEST_CASE("the directory rejects a stage that the stored one does not lead to") {
  const InstalledLedger fleet;
  Process move = fleet.freeze_at("slot-created", move_first({"--json"}));
  fleet["main"].admin().run("UPDATE pgreshard.move_tenants SET stage = 'aborted', complete = true");
  Client directory = fleet["main"].admin();
  move.thaw();

  const Outcome outcome = move.wait();
  INFO(outcome);
  CHECK(directory.value("SELECT stage FROM pgreshard.move_tenants") == "aborted");
  CHECK(outcome.code == 1);
  CHECK(outcome.get_error_codes().contains("move.illegal-transition"));
}

}  // namespace pgreshard::test
