#include "tests/move/scenario.hpp"

// Steps that may outlast the idle_in_transaction_session_timeout of the tool's own sessions.
namespace pgreshard::test {
namespace {

// Whether a session of the tool that holds a snapshot has run a statement more than a second after
// taking it, and so has reset that timeout.
bool has_pinged_snapshot(const Database& shard) {
  return shard.count("pg_stat_activity",
                     "datname = current_database() AND application_name LIKE 'pgreshard%' "
                     "AND state = 'idle in transaction' AND backend_xmin IS NOT NULL "
                     "AND query_start > xact_start + interval '1 s'") > 0;
}

}  // namespace

TEST_CASE("a long seal keeps its snapshot, and does not block the replay of other tenants",
          "[J6]") {
  const InstalledLedger fleet;
  fleet.ok({"move", "1", "2", "--to", "s1", "--until", "verify"});
  // A seal ends by writing its mark on the new owner.
  Client locker = fleet["s1"].owner();
  locker.run("BEGIN; LOCK pgreshard.seal_marks IN SHARE MODE");
  Process cutover = fleet.start({"cutover", "1"});
  REQUIRE(wait_until([&] {
    return fleet["s1"].count("pg_locks",
                             "relation = 'pgreshard.seal_marks'::regclass AND NOT granted") == 1;
  }));

  fleet["main"].app().run("UPDATE entries SET token = 'in the seal' WHERE tenant_id = 2");
  CHECK(wait_until([&] { return fleet["s1"].count("entries", "token = 'in the seal'") > 0; }));
  CHECK(wait_until([&] { return has_pinged_snapshot(fleet["main"]); }));
  locker.run("COMMIT");
  require_exit(cutover, 0);
  fleet.ok({"cleanup", "1", "--now"});
}

TEST_CASE("a long atomic catch-up keeps its snapshot", "[J6]") {
  // On a writer of the tool, row 1 takes a while and row 80 waits for the test.
  const InstalledFleet fleet(
      {.schema = R"(
    CREATE FUNCTION gate(id int) RETURNS boolean LANGUAGE plpgsql AS $$BEGIN
      IF current_setting('session_replication_role') = 'replica' THEN
        PERFORM pg_sleep(1.5) WHERE id = 1;
        PERFORM pg_advisory_xact_lock_shared(1) WHERE id = 80;
      END IF;
      RETURN true;
    END$$;
    CREATE TABLE files (id int PRIMARY KEY CHECK (public.gate(id)), tenant_id int NOT NULL, body text);
    INSERT INTO files VALUES (0, 1, ''))",
       .config = "tenant: {column: tenant_id}\naccept: {unique_per_shard: all}"});
  fleet.ok(move_first({"--until", "flip"}));
  fleet["main"].app().run(
      "INSERT INTO files SELECT n, 1, repeat('x', 1 << 20) FROM generate_series(1, 80) n");
  Client gate = fleet["s1"].app();
  gate.run("SELECT pg_advisory_lock(1)");

  Process move = fleet.start(move_first());
  REQUIRE(wait_until(
      [&] { return fleet["s1"].count("pg_stat_activity", "wait_event = 'advisory'") == 1; }));
  CHECK(fleet["s1"].count("files") == 1);
  CHECK(has_pinged_snapshot(fleet["main"]));
  gate.run("SELECT pg_advisory_unlock(1)");
  require_exit(move, 0);
  CHECK(fleet["s1"].count("files") == 81);
}

}  // namespace pgreshard::test
