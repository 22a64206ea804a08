#include "tests/move/scenario.hpp"

namespace pgreshard::test {

TEST_CASE("two processes that start the same move at once make one correct move") {
  const InstalledLedger fleet;
  Ledger ledger(fleet);
  Process first = fleet.start(move_first());
  Process second = fleet.start(move_first());
  const Outcome one = first.wait();
  const Outcome other = second.wait();
  INFO(one << other);

  REQUIRE(std::min(one.code, other.code) == 0);
  CHECK(std::max(one.code, other.code) <= 3);
  ledger.wait_for_writes();
  ledger.require_intact(fleet["s1"]);
  CHECK(fleet.json({"status"}).at("moves").size() == 1);
  CHECK(fleet.find_leaked_objects() == "");
}

TEST_CASE("a process that wakes after another has finished its move changes nothing", "[E7]") {
  const InstalledLedger fleet;
  Ledger ledger(fleet);
  const std::string point = GENERATE("backfill-chunk", "replay-applied");
  CAPTURE(point);
  Process sleeper = fleet.freeze_at(point, move_first());

  fleet.ok(move_first());
  ledger.wait_for_writes();
  ledger.stop();
  const auto before = read_table_contents(fleet["s1"], "entries");
  sleeper.thaw();
  INFO(sleeper.wait());

  require_same(before, read_table_contents(fleet["s1"], "entries"));
  ledger.require_intact(fleet["s1"]);
  CHECK(fleet.owner() == "s1");
  CHECK(fleet.indexes("s1") == fleet.indexes("main"));
  CHECK(fleet.find_leaked_objects() == "");
}

TEST_CASE("a move that loses a race before it is stored is planned again") {
  const InstalledLedger fleet;
  Process sleeper = fleet.freeze_at("checked", move_first());
  fleet.ok(move_first());
  if (GENERATE(false, true)) {
    // The route is as it was, but s1 now has an old copy.
    fleet.ok({"rollback", "1"});
  }
  fleet[fleet.owner()].app().run("INSERT INTO drafts (tenant_id, account) VALUES (1, 0)");
  const auto before = read_table_contents(fleet[fleet.owner()], "drafts", "tenant_id = 1");
  sleeper.thaw();
  require_exit(sleeper, 0);

  CHECK(fleet.owner() == "s1");
  require_same(before, read_table_contents(fleet["s1"], "drafts", "tenant_id = 1"));
  fleet.ok({"resume"});
  fleet.ok({"verify"});
  CHECK(fleet.find_leaked_objects() == "");
}

TEST_CASE(
    "a rollback joins a move that has reused the old copy since the rollback read the route") {
  const InstalledLedger fleet;
  fleet.ok(move_first());
  Process sleeper = fleet.freeze_at("checked", {"rollback", "1"});
  fleet.ok({"move", "1", "--to", "main", "--until", "replay"});
  sleeper.thaw();
  require_exit(sleeper, 0);

  CHECK(fleet.owner() == "main");
  fleet.ok({"status", "--check"});
}

TEST_CASE(
    "a command that has yielded its lease gets it back from a process that follows for ever") {
  const InstalledLedger fleet("read_soak: 1h");
  fleet.ok({"move", "1", "2", "--to", "s1", "--until", "replay"});
  Process first_holder = fleet.start(move_first());
  REQUIRE(wait_until([&] { return first_holder.err().contains("reads soak"); }));
  Process follower = fleet.start({"move", "2", "--to", "s1", "--until", "replay", "--follow"});
  REQUIRE(wait_until([&] { return first_holder.has_event("lease.yielded"); }));
  first_holder.freeze();
  fleet.ok({"cutover", "1"});
  REQUIRE(wait_until(
      [&] { return fleet["main"].count("pgreshard.moves", "lease_holder <> ''") == 1; }));
  first_holder.thaw();

  require_exit(first_holder, 0);
  CHECK(follower.running());
}

TEST_CASE("a write of ours holds on to its lease and its guard, and needs both", "[E11]") {
  const InstalledLedger fleet;
  fleet.ok(move_first({"--until", "backfill"}));
  Client writer = fleet["s1"].owner();
  const auto begin_write = [&](const std::string& epoch) {
    return fmt::format(
        "SELECT pgreshard.begin_write(move, {}, 'replay', '{{1}}') FROM pgreshard.copies", epoch);
  };
  CHECK(writer.sqlstate(begin_write("lease_epoch - 1")) == "RS003");

  writer.run("BEGIN;" + begin_write("lease_epoch"));
  for (const std::string table : {"copies", "guards"}) {
    CAPTURE(table);
    CHECK(fleet["s1"].owner().sqlstate("SELECT FROM pgreshard." + table +
                                       " FOR NO KEY UPDATE NOWAIT") == "55P03");
  }
  writer.run("ROLLBACK");

  fleet.ok(move_first());
  CHECK(writer.sqlstate(begin_write("lease_epoch")) == "RS003");
}

TEST_CASE("a process that freezes while it writes does not keep its locks for ever") {
  const InstalledFleet fleet({.schema = R"(
    CREATE TABLE notes (tenant_id int PRIMARY KEY);
    INSERT INTO notes VALUES (1);
    ALTER TABLE notes ADD CONSTRAINT writer_times_out
      CHECK (current_setting('idle_in_transaction_session_timeout') <> '0') NOT VALID)"});
  fleet.ok(move_first({"--until", "backfill"}));
  CHECK(fleet["s1"].count("notes") == 1);
}

TEST_CASE("a tenant that is on its way to one shard cannot be sent to another") {
  InstalledLedger fleet;
  fleet.add_shard({"s2"});
  fleet.ok({"install"});
  fleet.ok(move_first({"--until", "backfill"}));

  CHECK(fleet.expect_problem(1, "move.already-moving", {"move", "1", "--to", "s2"})
            .output_contains("s1"));
  CHECK(fleet.read_rows_on("s2") == 0);
}

}  // namespace pgreshard::test
