#include "tests/move/scenario.hpp"

namespace pgreshard::test {

TEST_CASE(
    "a process that freezes in its cutover and wakes after the next lease holder does no harm",
    "[E7]") {
  const std::string point =
      GENERATE("armed", "cutover-prepared", "cutover-closed", "cutover-routed", "cutover-opened");
  CAPTURE(point);
  const InstalledLedger fleet("max_pause: 60s");
  Ledger ledger(fleet);
  Process sleeper = fleet.freeze_at(point, move_first());
  fleet.ok(move_first());
  fleet.ok({"rollback", "1"});
  ledger.wait_for_writes();

  sleeper.thaw();
  INFO(sleeper.wait());
  const std::string owner = fleet.owner();
  CHECK(fleet.try_write(owner == "main" ? "s1" : "main") == "RS001");
  ledger.wait_for_writes();
  ledger.require_intact(fleet[owner]);
}

TEST_CASE("a process that wakes just before its deciding write finds the attempt void", "[E7]") {
  const InstalledLedger fleet("max_pause: 60s");
  Ledger ledger(fleet);
  Process sleeper = fleet.freeze_at("cutover-reached", move_first());
  fleet.ok({"abort", "1"});
  ledger.wait_for_writes();

  sleeper.thaw();
  INFO(sleeper.wait());
  CHECK(fleet.owner() == "main");
  CHECK(fleet.try_write("s1") == "RS001");
  ledger.wait_for_writes();
  ledger.require_intact(fleet["main"]);
}

TEST_CASE("a statement of an earlier attempt that arrives late changes no guard", "[E7]") {
  const InstalledLedger fleet;
  const std::string epoch = "SELECT epoch FROM pgreshard.guards";
  fleet.kill_at("cutover-prepared", move_first());
  const std::string earlier = fleet["s1"].value(epoch);
  fleet.kill_at("cutover-prepared", move_first());

  fleet["s1"].run(fmt::format(
      "SELECT pgreshard.set_guards('{{1}}', '{{arriving}}', 'open', {0}, 's1', {0})", earlier));
  CHECK(fleet.try_write("s1") == "RS002");
  CHECK(fleet.try_write("main") == "");
}

TEST_CASE("a route that was committed counts even if the reply is lost", "[E7]") {
  Server control;
  const Database directory(control);
  const InstalledFleet fleet(
      {.schema = make_ledger_schema(),
       .config = fmt::format("tenant: {{column: tenant_id}}\nmove: {{max_pause: 60s}}\n"
                             "directory: {{url: \"{}\"}}",
                             directory.url())});
  Ledger ledger(fleet);
  Process move = fleet.freeze_at("cutover-reached", move_first());
  Client admin = control.admin();
  const auto await_standby = [&](const std::string& name) {
    admin.run("ALTER SYSTEM SET synchronous_standby_names = " + literal(name));
    admin.run("SELECT pg_reload_conf()");
  };
  await_standby("nobody");
  // Once this commit waits for the standby that is not there, all commits do.
  Client probe = directory.owner();
  probe.send("DO $$ BEGIN LOOP CREATE TABLE probe (); DROP TABLE probe; COMMIT; END LOOP; END $$");
  const auto end_waiting = [&](const std::string& statement) {
    return wait_until([&] {
      return admin.number(
                 "SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity "
                 "WHERE wait_event = 'SyncRep' AND query ~ " +
                 literal(statement)) > 0;
    });
  };
  REQUIRE(end_waiting("probe"));
  move.thaw();
  REQUIRE(end_waiting("commit_attempt"));
  await_standby("");

  INFO(move.wait());
  CHECK(fleet["main"].app().sqlstate("DELETE FROM drafts WHERE tenant_id = 1") == "RS001");
  ledger.wait_for_writes();
  fleet.ok(move_first());
  ledger.require_intact(fleet["s1"]);
}

TEST_CASE("when the directory loses the route's commit, the guards' higher epoch wins", "[E7]") {
  const InstalledLedger fleet;
  fleet.kill_at("cutover-opened", move_first());
  fleet["s1"].app().run(insert_entry("on the new owner"));
  fleet["main"].run(
      "UPDATE pgreshard.tenant_routes SET shard = 'main', epoch = 0, attempt = 0;"
      "SELECT setval('pgreshard.epochs', (SELECT max(lease_epoch) FROM pgreshard.moves))");

  fleet.ok(move_first());
  CHECK(fleet.owner() == "s1");
  CHECK(fleet.try_write("main") == "RS001");
  CHECK(fleet["s1"].count("entries", "token = 'on the new owner'") == 1);
}

TEST_CASE("a destination that has lost the cutover's commits is not opened", "[E7]") {
  const InstalledLedger fleet;
  fleet.kill_at("cutover-routed", move_first());
  fleet["s1"].run("UPDATE pgreshard.guards SET state = 'incoming', epoch = 0");

  CHECK(fleet.expect_problem(1, "lost-commits", move_first()).output_contains("--accept-loss"));
  CHECK(fleet.try_write("s1") != "");
  CHECK(fleet.try_write("main") != "");
  fleet.ok({"rollback", "1", "--accept-loss"});
  CHECK(fleet.try_write("main") == "");
  CHECK(fleet.read_rows_on("main") > 2000);
}

TEST_CASE("after a kill, a shard that is down keeps no tenant from the other", "[E7]") {
  Server other;
  const InstalledFleet fleet(
      {.schema = make_ledger_schema(), .shards = {{"main"}, {"s1", "", &other}}});
  Ledger ledger(fleet);
  Arguments command = move_first();
  SECTION("the destination, before the route is committed") {
    fleet.kill_at("cutover-closed", command);
  }
  SECTION("the source, after it") {
    fleet.ok(command);
    command = {"rollback", "1"};
    fleet.kill_at("cutover-routed", command);
  }
  other.crash();
  const std::string write = "BEGIN; DELETE FROM entries WHERE tenant_id = 1 AND account = 0; ABORT";
  REQUIRE(fleet["main"].app().sqlstate(write) == "RS002");
  fleet.expect(3, {"resume"});
  REQUIRE(fleet["main"].app().sqlstate(write) == "");

  other.start();
  fleet.ok(command);
  ledger.wait_for_writes();
  ledger.require_intact(fleet[fleet.json({"route", "1"}).at("write")]);
  fleet.ok({"verify"});
}

TEST_CASE("a directory that has failed over reopens no source without the destination", "[E7]") {
  Server control;
  Server destination;
  const Database directory(control);
  Fleet fleet({.schema = make_ledger_schema(), .shards = {{"main"}, {"s1", "", &destination}}});
  const auto use_directory = [&](const Server& server) {
    fleet.configure(
        fmt::format("tenant: {{column: tenant_id}}\nmove: {{max_pause: 60s}}\n"
                    "directory: {{url: \"{}\"}}",
                    server.url(directory.name(), owner_role)));
  };
  use_directory(control);
  fleet.ok({"install"});
  Process move = fleet.start(
      move_first(), {{"PGRESHARD_FAILPOINT", "cutover-prepared:freeze,cutover-opened:kill-host"}});
  REQUIRE(wait_until([&] { return fleet["s1"].count("pgreshard.guards", "state = 'arriving'"); }));
  const auto behind = control.standby();
  behind->promote();
  REQUIRE(wait_until([&] {
    move.thaw();
    return !move.running();
  }));
  fleet["s1"].app().run(insert_entry("on the new owner"));

  use_directory(*behind);
  destination.crash();
  fleet.expect(3, {"resume"});
  CHECK(fleet["main"].app().sqlstate(insert_entry("on the old owner")) == "RS002");
  destination.start();
  fleet.ok({"resume"});
  CHECK(fleet.json({"route", "1"}).at("write") == "s1");
}

}  // namespace pgreshard::test
