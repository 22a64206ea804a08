#include "tests/move/scenario.hpp"

namespace pgreshard::test {

TEST_CASE("a move goes stage by stage, and each command reports where it is") {
  const InstalledLedger fleet;
  const auto home_route = fleet.json({"route", "1"});
  CHECK(home_route.at("tenant") == "1");
  CHECK(home_route.at("read") == "main");
  CHECK(fleet.json({"status"}).at("moves").empty());

  fleet.json(move_first({"--until", "backfill"}));
  fleet.require_same_copies();
  CHECK(fleet.indexes("s1") == fleet.indexes("main"));
  CHECK_FALSE(fleet.try_write("s1").empty());
  const auto move = fleet.json({"status"}).at("moves").at(0);
  CHECK(move.at("tenants") == nlohmann::json::array({"1"}));
  CHECK(move.at("from") == "main");
  CHECK(move.at("to") == "s1");
  CHECK(move.at("stage") == "backfill");

  for (const std::string stage : {"replay", "verify"}) {
    fleet["main"].app().run(insert_entry("before " + stage));
    fleet.json(move_first({"--until", stage}));
    fleet.require_same_copies();
    CHECK(fleet.stage() == stage);
    CHECK(fleet.json({"route", "1"}) == home_route);
  }

  fleet["main"].app().run(insert_entry("before cutover"));
  fleet.json({"cutover", "1"});
  fleet.require_same_copies();
  const auto route = fleet.json({"route", "1"});
  CHECK(route.at("read") == "s1");
  CHECK(route.at("write") == "s1");
  CHECK(route.at("epoch") > home_route.at("epoch"));
  CHECK(fleet.stage() == "hold");
  CHECK(fleet.json({"status"}).at("moves").at(0).at("tenant_stages").at(0).at("pause_ms") > 0);
  CHECK(fleet.ok({"status"}).output_contains("hold"));
  CHECK(fleet.find_leaked_objects() == "");
}

TEST_CASE("the old copy stays for the hold, unless cleanup is told not to wait") {
  const InstalledLedger fleet;
  fleet.ok(move_first());
  fleet.ok(move_first());
  fleet.json({"cleanup"});
  fleet.require_same_copies();
  CHECK(fleet.stage() == "hold");

  const auto others = fleet.read_rows_on("main", "tenant_id <> 1");
  const auto moved = fleet.read_rows_on("s1");
  fleet.json({"cleanup", "1", "--now"});
  CHECK(fleet.read_rows_on("main") == 0);
  CHECK(fleet.read_rows_on("main", "true") == others);
  CHECK(fleet.read_rows_on("s1") == moved);
  CHECK(fleet.try_write("main") == "RS001");
  CHECK(fleet.stage() == "done");
}

TEST_CASE("with --follow a move keeps replaying, and a cutover can be asked for beside it") {
  const InstalledLedger fleet;
  fleet.ok(move_first({"--until", "backfill"}));
  Process follower = fleet.start(move_first({"--until", "replay", "--follow"}));
  for (const std::string token : {"first", "second"}) {
    fleet["main"].app().run(insert_entry(token));
    REQUIRE(wait_until([&] { return fleet["s1"].count("entries", "token = " + literal(token)); }));
  }
  REQUIRE(follower.running());
  CHECK(fleet.owner() == "main");

  fleet.ok({"cutover", "1"});
  CHECK(fleet.owner() == "s1");
  fleet.require_same_copies();
  require_exit(follower, 0);
  CHECK(fleet.find_leaked_objects() == "");
}

TEST_CASE("the slot advances while the moving tenant is idle and others write", "[C11]") {
  const InstalledLedger fleet;
  fleet.ok(move_first({"--until", "backfill"}));
  const Process follower = fleet.start(move_first({"--until", "replay", "--follow"}));
  fleet["main"].app().run("UPDATE entries SET token = 'changed' WHERE tenant_id = 2");
  const auto passed = fmt::format("database = current_database() AND confirmed_flush_lsn >= '{}'",
                                  fleet["main"].value("SELECT pg_current_wal_lsn()"));
  REQUIRE(wait_until([&] { return fleet["main"].count("pg_replication_slots", passed) == 1; }));
}

TEST_CASE("abort removes all that a move made, and the tenant can move later") {
  const InstalledLedger fleet;
  Ledger ledger(fleet);
  const std::string point = GENERATE("slot-created", "backfill-chunk", "armed", "cutover-closed");
  CAPTURE(point);
  fleet.kill_at(point, move_first());

  fleet.json({"abort", "1"});
  CHECK(fleet.stage() == "aborted");
  CHECK(fleet.read_rows_on("s1") == 0);
  CHECK(fleet.indexes("s1") == fleet.indexes("main"));
  CHECK(fleet.find_leaked_objects() == "");
  ledger.wait_for_writes();
  CHECK(fleet.owner() == "main");

  fleet.ok(move_first());
  ledger.require_intact(fleet["s1"]);
}

TEST_CASE("abort is refused once the new route is committed, even if nothing else knows") {
  const InstalledLedger fleet;
  fleet.kill_at("cutover-routed", move_first());
  CHECK(
      fleet.expect_problem(1, "move.already-cut-over", {"abort", "1"}).output_contains("rollback"));
  fleet.require_same_copies();

  fleet.ok({"resume"});
  CHECK(fleet.try_write("s1") == "");
}

}  // namespace pgreshard::test
