#include "tests/sampling/scenario.hpp"

namespace pgreshard::test {
namespace {

constexpr const char* two_tenant_update = "UPDATE projects SET name = 'a' WHERE id IN (1, 2)";

void terminate_sample_monitor(const Database& home) {
  REQUIRE(home.number("SELECT count(pg_terminate_backend(pid, 60000)) FROM pg_stat_activity "
                      "WHERE datname = current_database() AND query LIKE '%DO $monitor$%' "
                      "AND pid <> pg_backend_pid()") == 1);
}

}  // namespace

TEST_CASE("an empty sample is inconclusive, and its duration has limits") {
  const Fleet fleet(make_tracker_plan());
  const Outcome outcome =
      fleet.expect_error(1, "sample.empty", {"check", "--sample-writes", "1ms"});
  CHECK(get_sample_field(outcome, "conclusive") == false);

  for (const char* duration : {"25h", "0s", "long"}) {
    fleet.expect(2, {"check", "--sample-writes", duration});
  }
}

TEST_CASE("a sample does not fail the updates of a table with no replica identity") {
  const Fleet fleet(make_tracker_plan(R"(
      CREATE TABLE logs (account_id bigint NOT NULL);
      CREATE TABLE tags (account_id bigint NOT NULL UNIQUE);
      CREATE TABLE computed (account_id bigint NOT NULL, twice bigint
                             GENERATED ALWAYS AS (account_id * 2) STORED);
      ALTER TABLE computed REPLICA IDENTITY FULL;
      CREATE TABLE visits (account_id bigint NOT NULL, day int) PARTITION BY LIST (day);
      CREATE TABLE visits_1 PARTITION OF visits FOR VALUES IN (1);
      ALTER TABLE visits_1 REPLICA IDENTITY FULL;
      INSERT INTO visits VALUES (1, 1), (2, 1))"));
  Process process = start_sample(fleet);
  fleet["main"].run("CREATE TABLE visits_2 PARTITION OF visits FOR VALUES IN (2)");
  for (const char* statement :
       {"INSERT INTO logs VALUES (1), (2)", "UPDATE logs SET account_id = 3", "DELETE FROM logs",
        "DELETE FROM tags", "DELETE FROM computed", "INSERT INTO visits VALUES (1, 2), (2, 2)",
        "DELETE FROM visits"}) {
    CHECK(fleet["main"].app().sqlstate(statement) == "");
  }
  Lines findings = list_sample_findings(finish_sample(process));
  findings.erase("sample.inserts-only computed");  // from PostgreSQL 18 on

  CHECK(findings == Lines{"sample.two-tenants logs 1", "sample.two-tenants visits 2",
                          "sample.inserts-only logs", "sample.inserts-only tags"});
}

TEST_CASE("the server drops a sample's publications when a table loses its replica identity") {
  const Fleet fleet(make_tracker_plan());
  Process process = start_sample(fleet, "1h");
  fleet["main"].run("ALTER TABLE memberships DROP CONSTRAINT memberships_pkey");

  // The process is frozen.
  REQUIRE(
      wait_until([&] { return fleet["main"].app().sqlstate("DELETE FROM memberships") == ""; }));
  const Outcome outcome = finish_sample(process);
  CHECK(outcome.get_error_codes() == Lines{"sample.incomplete"});
  CHECK(outcome.code == 1);
  CHECK(fleet.find_leaked_objects() == "");
}

TEST_CASE("a sample continues through a migration that keeps the columns of the rules") {
  const Fleet fleet(make_tracker_plan());
  Process process = start_sample(fleet);
  fleet["main"].run(two_tenant_update);
  fleet["main"].run(
      "ALTER TABLE projects DROP name; ALTER TABLE projects ADD name text;"
      "CREATE TABLE invoices (account_id bigint PRIMARY KEY)");
  fleet["main"].run(two_tenant_update);
  Client migration = fleet["main"].owner();
  migration.run("BEGIN; LOCK projects");
  process.thaw();
  REQUIRE(wait_until([&] {
    return fleet["main"].count("pg_locks", "relation = 'projects'::regclass AND NOT granted") > 0;
  }));
  migration.run("COMMIT");

  CHECK(list_sample_findings(process.wait()) ==
        Lines{"sample.two-tenants projects 2", "sample.new-table invoices"});
}

TEST_CASE("a sample is incomplete if a migration removes a column of the rules") {
  const Fleet fleet(make_tracker_plan());
  Process process = start_sample(fleet);
  const char* rename = "ALTER TABLE projects RENAME account_id TO owner_id";
  const bool is_renamed_first = GENERATE(true, false);
  fleet["main"].run(is_renamed_first ? rename : two_tenant_update);
  fleet["main"].run(is_renamed_first ? two_tenant_update : rename);
  const Outcome outcome = finish_sample(process);

  CHECK(outcome.get_error_codes() == Lines{"sample.incomplete"});
  CHECK(get_sample_field(outcome, "conclusive") == false);
  CHECK(fleet.find_leaked_objects() == "");
}

TEST_CASE("an interrupted or killed sample leaves no slot and no publication") {
  const Fleet fleet(make_tracker_plan());
  Process process = start_sample(fleet, "1h");
  REQUIRE(fleet["main"].list_slots_and_publications().size() == 3);
  process.thaw();
  SECTION("SIGINT") {
    CHECK(process.interrupt().code == 3);
    CHECK(fleet.find_leaked_objects() == "");
  }
  SECTION("SIGKILL") {
    process.kill();
    CHECK(wait_until([&] { return fleet.find_leaked_objects().empty(); }));
  }
}

TEST_CASE("the next sample, or uninstall, drops the publications that a crash left") {
  const Fleet fleet(make_tracker_plan());
  Process process = start_sample(fleet);
  terminate_sample_monitor(fleet["main"]);
  process.kill();
  REQUIRE(wait_until([&] {
    return fleet["main"].count("pg_stat_activity",
                               "datname = current_database() AND usename = 'reshard'") == 0;
  }));
  REQUIRE(fleet["main"].list_slots_and_publications().size() == 2);

  SECTION("a sample") {
    fleet.expect(1, {"check", "--sample-writes", "1ms"});
  }
  SECTION("uninstall before install") {
    fleet.ok({"uninstall"});
  }
  SECTION("uninstall after install") {
    fleet.ok({"install"});
    fleet.ok({"uninstall"});
  }
  CHECK(fleet.find_leaked_objects() == "");
}

TEST_CASE("two samples and an uninstall do not disturb each other") {
  const Fleet fleet(make_tracker_plan());
  Process first = start_sample(fleet);
  fleet["main"].run(two_tenant_update);
  Process second = start_sample(fleet);
  fleet.ok({"uninstall"});
  fleet["main"].run(two_tenant_update);

  CHECK(list_sample_findings(finish_sample(second)) == Lines{"sample.two-tenants projects 1"});
  CHECK(list_sample_findings(finish_sample(first)) == Lines{"sample.two-tenants projects 2"});
  CHECK(fleet.find_leaked_objects() == "");
}

TEST_CASE("a sample ends when its slot exceeds move.max_retained_wal") {
  const Fleet fleet(make_tracker_plan("", "move: {max_retained_wal: 1MB}"));
  Process process = start_sample(fleet, "1h");
  // An open transaction keeps the slot's restart position from advancing.
  Client open_transaction = fleet["main"].app();
  open_transaction.run("BEGIN; INSERT INTO jobs SELECT FROM generate_series(1, 20000)");
  const Outcome outcome = finish_sample(process);

  CHECK(outcome.get_error_codes() == Lines{"sample.incomplete"});
  CHECK(fleet.find_leaked_objects() == "");
}

TEST_CASE("a sample that the server or the role does not allow is an error of check") {
  Server server("max_replication_slots = 1");
  FleetPlan plan = make_tracker_plan();
  plan.shards = {{.name = "main", .server = &server}};
  const Fleet fleet(plan);
  const auto expect_sample_error = [&](const std::string& code) {
    const Outcome outcome = fleet.expect_error(1, code, {"check", "--sample-writes", "1h"});
    CHECK(get_sample_field(outcome, "conclusive") == false);
    CHECK(fleet["main"].count("pg_publication") == 0);
  };

  server.admin().run("SELECT pg_create_physical_replication_slot('standby')");
  expect_sample_error("sample.no-free-slot");
  server.admin().run("SELECT pg_drop_replication_slot('standby')");

  fleet["main"].admin().run("ALTER TABLE icons OWNER TO postgres");
  expect_sample_error("sample.unavailable");
  fleet["main"].admin().run("ALTER TABLE icons OWNER TO reshard; ALTER ROLE reshard NOREPLICATION");
  expect_sample_error("sample.unavailable");

  server.admin().run("ALTER ROLE reshard REPLICATION");
  server.restart("wal_level = replica");
  expect_sample_error("sample.unavailable");
}

}  // namespace pgreshard::test
