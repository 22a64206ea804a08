#include "tests/fence/scenario.hpp"

// Transactions that are open while a tenant is cut over.
namespace pgreshard::test {
namespace {

const Arguments cut_first_over{"cutover", "1"};

// Returns once the cutover is waiting for the tenant's writers.
void wait_for_drain(const Fleet& fleet) {
  REQUIRE(wait_until([&] {
    return fleet["main"].count("pg_locks", "locktype = 'advisory' AND NOT granted") > 0;
  }));
}

}  // namespace

TEST_CASE("a cutover waits for a transaction that began before the guard was armed", "[E1]") {
  const std::string isolation = GENERATE(read_committed, repeatable_read, serializable);
  const Shop fleet;
  fleet.ok(move_first({"--until", "verify"}));
  Client early = fleet["main"].app();
  const std::string pid = get_pid(early);
  early.run("BEGIN ISOLATION LEVEL " + isolation + "; INSERT INTO orders VALUES (10, 1, 0)");

  Process cutover = fleet.start(cut_first_over);
  require_blocked_by(fleet, cutover, pid);
  early.run("COMMIT");
  require_exit(cutover, 0);
  CHECK(fleet["s1"].count("orders", "id = 10") == 1);
}

TEST_CASE("a cutover waits for a transaction that was prepared, before or after arming", "[E1]") {
  const Shop fleet;
  fleet.ok(move_first({"--until", "verify"}));
  Client one = fleet["main"].app();
  Client other = fleet["main"].app();
  one.run("BEGIN; INSERT INTO orders VALUES (10, 1, 0); PREPARE TRANSACTION 'before'");
  other.run("BEGIN; INSERT INTO orders VALUES (11, 1, 0)");

  Process cutover = fleet.freeze_at("armed", cut_first_over);
  other.run("PREPARE TRANSACTION 'after'");
  cutover.thaw();
  require_blocked_by(fleet, cutover, "'before'");
  one.run("COMMIT PREPARED 'before'");
  require_blocked_by(fleet, cutover, "'after'");
  one.run("COMMIT PREPARED 'after'");
  require_exit(cutover, 0);
  CHECK(fleet["s1"].count("orders", "id >= 10") == 2);
}

TEST_CASE("a cutover waits for a new transaction that imported an old snapshot", "[E1]") {
  const Shop fleet;
  fleet.ok(move_first({"--until", "verify"}));
  Client exporter = fleet["main"].app();
  const auto snapshot =
      exporter.value("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_export_snapshot()");

  Process cutover = fleet.freeze_at("armed", cut_first_over);
  Client importer = fleet["main"].app();
  const std::string pid = get_pid(importer);
  importer.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SET TRANSACTION SNAPSHOT " +
               literal(snapshot));
  exporter.run("COMMIT");
  cutover.thaw();
  require_blocked_by(fleet, cutover, pid);
  importer.run("INSERT INTO orders VALUES (10, 1, 0); COMMIT");
  require_exit(cutover, 0);
  CHECK(fleet["s1"].count("orders", "id = 10") == 1);
}

TEST_CASE("a transaction that first writes after the switch is refused", "[E1]") {
  const Shop fleet;
  Process move = fleet.freeze_at("cutover-prepared", move_first());
  std::map<std::string, Client> readers;
  for (const char* isolation : {read_committed, repeatable_read, serializable}) {
    readers.emplace(isolation, fleet["main"].app())
        .first->second.run(fmt::format("BEGIN ISOLATION LEVEL {}; TABLE orders", isolation));
  }
  move.thaw();
  require_exit(move, 0);
  for (auto& [isolation, reader] : readers) {
    CHECK(reader.sqlstate("INSERT INTO events VALUES (10, 1)") ==
          (isolation == read_committed ? "RS001" : "40001"));
  }
}

TEST_CASE("the drain waits for writers under way, and refuses new ones at once", "[E1][E2][E3]") {
  const Shop fleet("max_pause: 60s");
  Process move = fleet.freeze_at("cutover-prepared", move_first());
  Client both = fleet["main"].app();
  both.run("BEGIN; UPDATE orders SET total = 7");
  Client undone = fleet["main"].app();
  undone.run("BEGIN; SAVEPOINT s; INSERT INTO events VALUES (10, 1); ROLLBACK TO s");
  move.thaw();
  wait_for_drain(fleet);

  CHECK(undone.sqlstate("SET lock_timeout = '10s'; INSERT INTO events VALUES (10, 1)") == "RS002");
  CHECK(fleet.attempt("s1", "INSERT INTO events VALUES (10, 1)") == "RS002");
  CHECK(fleet.attempt("main", "INSERT INTO events VALUES (10, 2)") == "");
  both.run("INSERT INTO notes VALUES (10, 1); COMMIT");
  require_exit(move, 0);

  CHECK(fleet["s1"].rows("SELECT total, (SELECT count(*) FROM notes) FROM orders") ==
        Rows{{"7", "2"}});
  CHECK(both.sqlstate("UPDATE orders SET total = 8") == "RS001");
  CHECK(fleet["main"].number("SELECT total FROM orders WHERE id = 2") == 7);
}

TEST_CASE("a cutover waits for a child's writer whose parent passes to the tenant", "[E1][C3]") {
  const std::string owner_change = GENERATE("UPDATE orders SET tenant_id = 1 WHERE id = 2",
                                            "UPDATE notes SET order_id = 1 WHERE id = 2");
  const Shop fleet("max_pause: 300ms");
  Process move = fleet.freeze_at("cutover-prepared", move_first());
  Client child = fleet["main"].app();
  const std::string pid = get_pid(child);
  child.run("BEGIN; INSERT INTO likes VALUES (10, 2)");
  fleet["main"].app().run("SET lock_timeout = '5s';" + owner_change);
  move.thaw();
  require_blocked_by(fleet, move, pid);
  child.run("COMMIT");
  require_exit(move, 0);
  CHECK(fleet["s1"].count("likes", "id = 10") == 1);
}

TEST_CASE("a cutover waits for a writer that missed an owner change from before arming", "[E1]") {
  const Shop fleet;
  fleet.ok(move_first({"--until", "verify"}));
  Client reassigning_client = fleet["main"].app();
  reassigning_client.run("BEGIN; UPDATE orders SET tenant_id = 1 WHERE id = 2");
  Process cutover = fleet.freeze_at("armed", cut_first_over);
  Client child = fleet["main"].app();
  const std::string pid = get_pid(child);
  child.run("BEGIN; INSERT INTO notes VALUES (10, 2)");
  reassigning_client.run("COMMIT");
  cutover.thaw();
  require_blocked_by(fleet, cutover, pid);
  child.run("COMMIT");
  require_exit(cutover, 0);
  CHECK(fleet["s1"].count("notes", "id = 10") == 1);
}

TEST_CASE("while a guard is armed, other tenants' writers do not wait for each other", "[E3]") {
  const Shop fleet;
  Process move = fleet.freeze_at("cutover-prepared", move_first());
  Client one = fleet["main"].app();
  Client other = fleet["main"].app();
  one.run("BEGIN; SET lock_timeout = '2s'; INSERT INTO notes VALUES (10, 2)");
  other.run("BEGIN; INSERT INTO notes VALUES (11, 2), (12, NULL)");
  CHECK(one.sqlstate("UPDATE orders SET total = total + 1 WHERE id = 2; COMMIT") == "");
  move.thaw();
  require_exit(move, 0);
  CHECK(other.sqlstate("UPDATE orders SET total = total + 1 WHERE id = 2; COMMIT") == "");
}

TEST_CASE("a shard never arms more tenants than its lock table can take") {
  const Shop fleet;
  const auto arm = [&](int tenants) {
    return fleet["main"].owner().sqlstate(fmt::format(
        "SELECT pgreshard.arm_guards(ARRAY(SELECT generate_series(1, {0})::text), {0}, 1)",
        tenants));
  };
  CHECK(arm(1000) == "");
  CHECK(arm(40000) == "P0001");
  CHECK(fleet.attempt("main", "INSERT INTO orders SELECT n, n FROM generate_series(3, 40000) n") ==
        "");
}

}  // namespace pgreshard::test
