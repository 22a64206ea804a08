#include "tests/move/scenario.hpp"

#include <csignal>
#include <set>

namespace pgreshard::test {

TEST_CASE("a backfill resumes in the middle of a table, and keeps the rows that it has") {
  const InstalledLedger fleet("lanes: 1");
  const std::string versions = "(SELECT id, xmin::text AS writer FROM entries) v";
  fleet.kill_at("backfill-chunk", move_first(), 4);
  const auto kept = fleet["s1"].admin().column("SELECT v::text FROM " + versions);
  REQUIRE_FALSE(kept.empty());
  REQUIRE(std::ssize(kept) < fleet["main"].count("entries", "tenant_id = 1"));

  fleet.ok(move_first());
  fleet.require_same_copies();
  const auto now = fleet["s1"].admin().column("SELECT v::text FROM " + versions);
  const std::set<std::string> unchanged(now.begin(), now.end());
  CHECK(std::ranges::all_of(kept, [&](const auto& row) { return unchanged.contains(row); }));
}

TEST_CASE("changes made while a backfill is down reach copied and uncopied ranges alike", "[C2]") {
  const InstalledLedger fleet("lanes: 1");
  fleet.kill_at("backfill-chunk", move_first(), 4);
  fleet["main"].app().run(R"(
    UPDATE entries SET token = 'changed' WHERE id % 7 = 0;
    DELETE FROM entries WHERE id % 11 = 0;
    UPDATE entries SET id = id + 100000 WHERE id < 100;
    UPDATE entries SET id = -id WHERE id BETWEEN 5900 AND 6000;
    UPDATE entries SET tenant_id = 3 - tenant_id WHERE id % 13 = 0 AND tenant_id < 3)");

  fleet.ok(move_first({"--until", "replay"}));
  fleet.require_same_copies();
  CHECK(fleet.read_rows_on("s1", "tenant_id <> 1") == 0);
}

TEST_CASE("resume takes each move as far as it was asked to go") {
  const InstalledLedger fleet;
  fleet.kill_at("backfill-chunk", move_first());
  fleet.kill_at("backfill-chunk", {"move", "2", "--to", "s1", "--until", "replay"});

  fleet.ok({"resume"});
  fleet.require_same_copies("tenant_id IN (1, 2)");
  CHECK(fleet.owner("1") == "s1");
  CHECK(fleet.owner("2") == "main");
  CHECK(fleet.stage() == "replay");
  CHECK(fleet.indexes("s1") == fleet.indexes("main"));
}

TEST_CASE("Ctrl-C stops a move with exit code 3, and the same command finishes it") {
  const InstalledLedger fleet;
  Ledger ledger(fleet);
  Process move = fleet.freeze_at(GENERATE("backfill-chunk", "verify-round"), move_first());
  move.signal(SIGINT);
  move.thaw();
  require_exit(move, 3);
  ledger.wait_for_writes();
  CHECK(fleet.owner() == "main");

  fleet.ok(move_first());
  ledger.require_intact(fleet["s1"]);
  CHECK(fleet.find_leaked_objects() == "");
}

TEST_CASE("Ctrl-C in the middle of a cutover leaves the tenant able to write") {
  const InstalledLedger fleet;
  Ledger ledger(fleet);
  Process move = fleet.freeze_at("cutover-closed", move_first());
  move.signal(SIGINT);
  move.thaw();
  const Outcome outcome = move.wait();
  INFO(outcome);
  CHECK((outcome.code == 0 || outcome.code == 3));
  ledger.wait_for_writes();
  ledger.require_intact(fleet[fleet.owner()]);
}

TEST_CASE("a move outlives the crash of either server") {
  Server fragile;
  const bool source_crashes = GENERATE(true, false);
  CAPTURE(source_crashes);
  const InstalledFleet fleet(
      {.schema = make_ledger_schema(),
       .shards = {{.name = "main", .server = source_crashes ? &fragile : nullptr},
                  {.name = "s1", .server = source_crashes ? nullptr : &fragile}}});
  Ledger ledger(fleet);

  Process move = fleet.freeze_at("replay-stored", move_first());
  fragile.crash();
  fragile.start();
  ledger.wait_for_writes();
  move.thaw();
  const Outcome outcome = move.wait();
  INFO(outcome);
  REQUIRE((outcome.code == 0 || outcome.code == 3));

  fleet.ok(move_first());
  ledger.wait_for_writes();
  ledger.require_intact(fleet["s1"]);
  CHECK(fleet.find_leaked_objects() == "");
}

}  // namespace pgreshard::test
