#include "tests/move/scenario.hpp"

namespace pgreshard::test {

TEST_CASE("a write in the first moment after a cutover survives a rollback", "[E6]") {
  const bool with_worker = GENERATE(false, true);
  const InstalledLedger fleet;
  Process move = fleet.freeze_at("cutover-opened", move_first());
  fleet["s1"].app().run(insert_entry("first"));
  move.thaw();
  require_exit(move, 0);

  std::optional<Process> worker;
  if (with_worker) {
    worker.emplace(fleet.start({"worker"}));
    REQUIRE(wait_until([&] { return fleet["main"].count("entries", "token = 'first'") == 1; }));
  }
  fleet["s1"].app().run(insert_entry("second"));
  fleet.ok({"rollback", "1"});
  CHECK(fleet["main"].count("entries", "token IN ('first', 'second')") == 2);
  CHECK(fleet.try_write("main") == "");
  CHECK(fleet.try_write("s1") == "RS001");
}

TEST_CASE("a second attempt at a move can be rolled back, and a rollback is never undone") {
  const InstalledLedger fleet;
  fleet.ok(move_first());
  fleet.ok({"rollback", "1"});

  fleet.ok(move_first({"--until", "verify"}));
  CHECK(fleet.expect(1, {"rollback", "1"}).has_problem("rollback.not-cut-over"));
  fleet.ok(move_first());
  fleet["s1"].app().run(insert_entry("second attempt"));
  for (int run = 0; run < 2; ++run) {
    fleet.ok({"rollback", "1"});
    CHECK(fleet.try_write("s1") == "RS001");
    CHECK(fleet["main"].count("entries", "token = 'second attempt'") == 1);
  }
}

TEST_CASE("cleanup refuses an old copy that got a write with the triggers off", "[E10]") {
  const InstalledLedger fleet;
  fleet.ok(move_first());
  fleet["main"].admin().run("SET session_replication_role = replica;" + insert_entry("late"));
  fleet.expect(1, {"cleanup", "--now"});
  CHECK(fleet["main"].count("entries", "tenant_id = 1") == 2001);
}

TEST_CASE("cleanup refuses when the destination was restored from an older backup", "[E10]") {
  Server original;
  const InstalledFleet fleet(
      {.schema = make_ledger_schema(), .shards = {{"main"}, {"s1", "", &original}}});
  fleet.ok(move_first({"--until", "verify"}));
  const auto backup = original.standby();
  backup->promote();
  fleet.ok(move_first());

  write_file(fleet.directory() / "pgreshard.yaml",
             fmt::format("shards:\n  main: {{url: \"{}\"}}\n  s1: {{url: \"{}\"}}\n"
                         "tenant: {{column: tenant_id}}\n",
                         fleet["main"].url(), backup->url(fleet["s1"].name(), owner_role)));
  fleet.expect(1, {"cleanup", "--now"});
  CHECK(fleet["main"].count("entries", "tenant_id = 1") == 200);
}

TEST_CASE("a cleanup that freezes and wakes after the tenant has come back deletes nothing",
          "[E11]") {
  const InstalledLedger fleet;
  fleet.ok(move_first());
  Process sleeper = fleet.freeze_at("cleanup-batch", {"cleanup", "--now"});
  fleet.ok({"cleanup", "--now"});
  fleet.ok({"move", "1", "--to", "main"});

  sleeper.thaw();
  INFO(sleeper.wait());
  fleet.require_same_copies();
  CHECK(fleet.try_write("main") == "");
}

TEST_CASE("an abort that freezes and wakes after the tenant has arrived deletes nothing", "[E11]") {
  const InstalledLedger fleet;
  fleet.ok(move_first({"--until", "verify"}));
  Process sleeper = fleet.freeze_at("cleanup-batch", {"abort", "1"});
  fleet.ok({"abort", "1"});
  fleet.ok(move_first());

  sleeper.thaw();
  INFO(sleeper.wait());
  fleet.require_same_copies();
  CHECK(fleet.try_write("s1") == "");
}

TEST_CASE("a tenant goes round three shards, each time during its hold", "[E13]") {
  InstalledLedger fleet;
  fleet.add_shard({"s2"});
  fleet.ok({"install"});
  Ledger ledger(fleet);
  for (const std::string shard : {"s1", "s2", "main"}) {
    fleet.ok({"move", "1", "--to", shard});
    ledger.wait_for_writes();
  }
  fleet.ok({"cleanup", "--now"});
  ledger.require_intact(fleet["main"]);
  CHECK(fleet.read_rows_on("s1") + fleet.read_rows_on("s2") == 0);
  CHECK(fleet.try_write("s1") == "RS001");
  CHECK(fleet.try_write("s2") == "RS001");
  CHECK(fleet.find_leaked_objects() == "");
}

TEST_CASE("a tenant with no rows moves, and one that the tenant table lacks is refused", "[E13]") {
  const InstalledFleet fleet(
      {.schema = "CREATE TABLE tenants (id int PRIMARY KEY);"
                 "CREATE TABLE things (tenant_id int PRIMARY KEY REFERENCES tenants);"
                 "INSERT INTO tenants VALUES (1)",
       .config = "tenant: {table: tenants, column: tenant_id}"});
  fleet.ok(move_first());
  CHECK(fleet["s1"].app().sqlstate("INSERT INTO things VALUES (1)") == "");
  CHECK(
      fleet.expect_problem(1, "unknown-tenants", {"move", "9", "--to", "s1"}).output_contains("9"));
}

TEST_CASE("a cleanup finds a tenant's one row in a large table with no index on the tenant") {
  const InstalledFleet fleet({.schema = R"(
      CREATE TABLE visits (id bigserial PRIMARY KEY, tenant_id bigint NOT NULL, page text);
      INSERT INTO visits (tenant_id, page)
      SELECT CASE n WHEN 777 THEN 1 ELSE 2 END, repeat('x', 1000) FROM generate_series(1, 20000) n;
      ANALYZE visits)"});
  fleet.ok({"move", "1", "--to", "s1"});

  fleet.ok({"cleanup", "--now"});

  CHECK(fleet["s1"].rows("SELECT id FROM visits") == Rows{{"777"}});
  CHECK(fleet["main"].rows("SELECT tenant_id, count(*) FROM visits GROUP BY 1") ==
        Rows{{"2", "19999"}});
}

TEST_CASE("a shard that was given up is fenced when it returns, and is reported until then") {
  Server lost;
  const InstalledFleet fleet(
      {.schema = make_ledger_schema(), .shards = {{"main"}, {"s1", "", &lost}}});
  fleet.ok(move_first());
  fleet["s1"].app().run(insert_entry("given up"));
  lost.stop();

  fleet.expect_error(3, "connection.unreachable", {"rollback", "1"});
  fleet.ok({"rollback", "1", "--accept-loss"});
  CHECK(fleet["main"].app().sqlstate(insert_entry("back home")) == "");
  CHECK(fleet.expect_problem(1, "lost-shard", {"status", "--check"}).output_contains("s1"));

  lost.start();
  fleet.ok({"resume"});
  CHECK(fleet["s1"].app().sqlstate(insert_entry("stale")) == "RS001");
  CHECK(fleet["s1"].count("entries", "token = 'given up'") == 1);
  CHECK(fleet.json({"route", "1"})["write"] == "main");
}

TEST_CASE("a shard that is given up while it still answers is fenced at once") {
  const InstalledLedger fleet;
  fleet.ok(move_first());
  fleet.ok({"rollback", "1", "--accept-loss"});
  CHECK(fleet.try_write("main") == "");
  CHECK(fleet.try_write("s1") == "RS001");
}

}  // namespace pgreshard::test
