#include "tests/fence/scenario.hpp"

// Moves that wait for the application's locks and transactions.
namespace pgreshard::test {
namespace {

// Returns once `status` names `blocker`, and requires that `command` is still waiting for it.
void require_status_names(const Fleet& fleet, Process& command, const std::string& blocker) {
  const bool is_named = wait_until([&] {
    return !command.running() || fleet.start({"status", "--json"}).wait().output_contains(blocker);
  });
  INFO(command.err());
  REQUIRE(is_named);
  REQUIRE(command.running());
}

}  // namespace

TEST_CASE("abort cancels the creation of a slot that waits for an open transaction", "[J1]") {
  const InstalledLedger fleet;
  Client writer = fleet["main"].app();
  const std::string pid = get_pid(writer);
  writer.run("BEGIN; SELECT pg_current_xact_id()");
  Process move = fleet.start({"move", "1", "2", "--to", "s1"});
  require_status_names(fleet, move, pid);

  fleet.ok({"abort", "1"});
  CHECK(fleet["main"].value("SELECT stage FROM pgreshard.move_tenants WHERE tenant = '1'") ==
        "aborted");
  require_status_names(fleet, move, pid);

  writer.run("COMMIT");
  require_exit(move, 0);
  CHECK(fleet.read_rows_on("s1") == 0);
  fleet.require_same_copies("tenant_id = 2");
  CHECK(fleet.owner("2") == "s1");
  CHECK(fleet.find_leaked_objects() == "");
}

TEST_CASE("abort cancels an index build", "[J1]") {
  const InstalledLedger fleet;
  for (const char* shard : {"main", "s1"}) {
    fleet[shard].run(R"(
      CREATE FUNCTION gated(value text) RETURNS text IMMUTABLE LANGUAGE plpgsql
      AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN value; END';
      CREATE INDEX entries_gated ON entries (public.gated(token)))");
  }
  Client gate = fleet["s1"].app();
  const std::string pid = get_pid(gate);
  gate.run("SELECT pg_advisory_lock(1)");
  Process move = fleet.start(move_first());
  require_status_names(fleet, move, pid);
  REQUIRE(fleet["s1"].count("pg_stat_activity",
                            "wait_event = 'advisory' AND query LIKE '%CREATE INDEX%'") == 1);

  fleet.ok({"abort", "1"});
  require_exit(move, 0);
  CHECK(fleet.read_rows_on("s1") == 0);
  CHECK(fleet.indexes("s1") == fleet.indexes("main"));
  CHECK(fleet.find_leaked_objects() == "");
}

TEST_CASE("a transaction with no snapshot and no write lock blocks nothing", "[J2]") {
  const Shop fleet;
  Client idle = fleet["main"].app();
  idle.run("BEGIN READ ONLY; SELECT 1");
  // This session has compiled the fence in which tenant 1 is open.
  Client reader = fleet["main"].app();
  reader.run("UPDATE orders SET total = 1 WHERE id = 1; UPDATE notes SET body = '' WHERE id = 1");
  reader.run("BEGIN; TABLE orders; TABLE notes; SAVEPOINT before_write");

  fleet.ok({"place", "9", "--to", "s1"});
  fleet.ok(move_first());
  for (const std::string write :
       {"UPDATE orders SET total = 3 WHERE id = 1", "INSERT INTO notes VALUES (10, 1)",
        "INSERT INTO orders VALUES (10, 9, 0)"}) {
    CAPTURE(write);
    CHECK(reader.sqlstate(write) == "RS001");
    reader.run("ROLLBACK TO before_write");
  }
  reader.run("ROLLBACK");
  Client idle_on_destination = fleet["s1"].app();
  idle_on_destination.run("BEGIN READ ONLY; SELECT 1");
  fleet.ok({"rollback", "1"});
  CHECK(fleet.json({"route", "1"}).at("write") == "main");
  CHECK(idle.sqlstate("COMMIT") == "");
}

TEST_CASE("a write lock on a tenant table blocks a cutover, and one on another table does not",
          "[J2]") {
  const Shop fleet;
  fleet.ok(move_first({"--until", "verify"}));
  Client other = fleet["main"].app();
  other.run("BEGIN; LOCK countries IN ROW EXCLUSIVE MODE");
  Client locker = fleet["main"].app();
  const std::string pid = get_pid(locker);
  const std::string table = GENERATE("orders", "early_events");
  locker.run("BEGIN; LOCK " + table + " IN ROW EXCLUSIVE MODE");

  Process cutover = fleet.start({"cutover", "1"});
  require_status_names(fleet, cutover, pid);
  locker.run("INSERT INTO " + table + " VALUES (10, 1); COMMIT");
  require_exit(cutover, 0);
  CHECK(fleet["s1"].count(table, "id = 10") == 1);
}

TEST_CASE("a lock on the destination that times the pause out repeats only the attempt", "[J4]") {
  const std::string mode = GENERATE("SHARE", "ACCESS EXCLUSIVE");
  CAPTURE(mode);
  InstalledLedger fleet;
  fleet.configure(
      "tenant: {column: tenant_id}\nhooks: {before_cutover: [sh, -c, 'echo run >> hook.log']}");
  Process move = fleet.freeze_at("cutover-prepared", move_first());
  Client locker = fleet["s1"].owner();
  locker.run("BEGIN; LOCK entries IN " + mode + " MODE");
  fleet["main"].app().run(insert_entry("in the failed attempt"));
  move.thaw();

  REQUIRE(wait_until([&] { return move.has_event("retry"); }));
  fleet["main"].app().run(insert_entry("between the attempts"));
  locker.run("COMMIT");
  require_exit(move, 0);
  CHECK(read_file(fleet.directory() / "hook.log") == "run\n");
  CHECK_THAT(move.err(), !Catch::Contains("restarting"));
  CHECK(fleet.owner() == "s1");
  fleet.require_same_copies();
}

}  // namespace pgreshard::test
