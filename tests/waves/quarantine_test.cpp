#include "tests/waves/scenario.hpp"

namespace pgreshard::test {
namespace {

// Tenant 9 lives on s1, and has the names "taken" and "also taken" there.
struct ConflictingFleet : PlannedFleet {
  ConflictingFleet()
      : PlannedFleet(FleetPlan{R"(
          CREATE TABLE teams (id int PRIMARY KEY, tenant_id int NOT NULL, name text UNIQUE);
          CREATE TABLE members (id int PRIMARY KEY, team int NOT NULL REFERENCES teams,
                                name text UNIQUE);
          INSERT INTO teams SELECT t, t, 'team ' || t FROM generate_series(1, 5) t;
          INSERT INTO members SELECT t, t, 'member ' || t FROM generate_series(1, 5) t)",
                               "tenant: {column: tenant_id}\ntables: {members: {via: teams}}\n"
                               "accept: {unique_per_shard: all}"}) {
    ok({"place", "9", "--to", "s1"});
    (*this)["s1"].app().run(
        "INSERT INTO teams VALUES (90, 9, 'taken'), (91, 9, 'also taken');"
        "INSERT INTO members VALUES (90, 90, 'taken'), (91, 90, 'also taken')");
    write_plan("{from: main, to: s1, tenants: [1, 2, 3, 4, 5]}");
  }
};

}  // namespace

TEST_CASE("tenants whose rows are rejected wait aside while their wave goes on", "[A14]") {
  const bool in_replay = GENERATE(false, true);
  const std::string table = in_replay ? "members" : "teams";
  CAPTURE(in_replay, table);
  const ConflictingFleet fleet;
  const auto other_tenant_rows = read_table_contents(fleet["s1"], table);
  if (in_replay) fleet.ok({"move", "1", "2", "3", "4", "5", "--to", "s1", "--until", "replay"});
  fleet["main"].app().run(fmt::format(
      "UPDATE {} SET name = CASE id WHEN 2 THEN 'taken' WHEN 5 THEN 'also taken' ELSE name || '!' "
      "END",
      table));

  CHECK_THAT(fleet.expect(1, apply_plan_file).err,
             Catch::Contains("tenant 2") && Catch::Contains("(name)=(also taken)"));

  CHECK(fleet.list_tenants_on("s1", "teams") == "1,3,4,9");
  CHECK(fleet["main"].count("pgreshard.routes", "write_shard = 's1'") == 4);
  require_same_rows(fleet["main"], fleet["s1"], {"teams", "members"}, "id IN (1, 3, 4)");
  CHECK(read_table_contents(fleet["s1"], table, "id > 5") == other_tenant_rows);
  CHECK(
      fleet.expect_problem(1, "alarm", {"status", "--check"}).output_contains(table + "_name_key"));
  CHECK(fleet.find_leaked_objects() == "");

  fleet["main"].app().run("UPDATE " + table + " SET name = 'new ' || id WHERE id IN (2, 5)");
  fleet.ok(in_replay ? Arguments{"resume"} : apply_plan_file);
  require_same_rows(fleet["main"], fleet["s1"], {"teams", "members"}, "id <= 5");
  CHECK(fleet.owner(5) == "s1");
  fleet.ok({"status", "--check"});
}

TEST_CASE("a worker quarantines a tenant too, and leaves it to an operator", "[A14]") {
  const ConflictingFleet fleet;
  fleet["main"].app().run("UPDATE teams SET name = 'taken' WHERE id = 1");
  fleet.kill_at("planned", apply_plan_file);
  const Process worker = fleet.start({"worker"});

  REQUIRE(wait_until(
      [&] { return fleet["main"].count("pgreshard.move_tenants", "stage = 'hold'") == 4; }));

  CHECK(fleet["main"].count("pgreshard.moves", "lease_epoch IS NULL AND reverses IS NULL") == 1);
  CHECK(fleet.expect_problem(1, "alarm", {"status", "--check"}).output_contains("quarantined"));
  fleet.ok({"abort", "1"});
  CHECK_FALSE(fleet.run({"status", "--check"}).output_contains("quarantined"));
  CHECK(fleet.owner(1) == "main");
}

TEST_CASE("a rejected tenant is reported after a kill in the middle of its quarantine", "[J7]") {
  const ConflictingFleet fleet;
  const Arguments move{"move", "1", "2", "3", "--to", "s1", "--until", "replay"};
  fleet.ok(move);
  fleet["main"].app().run("UPDATE teams SET name = 'taken' WHERE id = 2");
  fleet.kill_at("cleanup-batch", move);
  CHECK(fleet.expect_problem(1, "alarm", {"status", "--check"}).output_contains("teams_name_key"));

  fleet.ok({"resume"});
  CHECK(fleet.list_tenants_on("s1", "teams") == "1,3,9");
  CHECK(fleet.expect_problem(1, "alarm", {"status", "--check"}).output_contains("teams_name_key"));
  CHECK(fleet["main"].rows(
            "SELECT stage, goal FROM pgreshard.move_tenants WHERE tenant = '2' ORDER BY move") ==
        Rows{{"aborted", "aborted"}, {"planned", "replay"}});
}

TEST_CASE("a tenant that the checks refuse stays behind while its wave goes on") {
  const PlannedFleet fleet(3, "");
  fleet["s1"].admin().run(
      "SET session_replication_role = replica; INSERT INTO accounts VALUES (2, 0, 0)");
  fleet.write_plan("{from: main, to: s1, tenants: [1, 2, 3]}");

  CHECK(
      fleet.expect_problem(1, "destination.has-rows", apply_plan_file).output_contains("tenant 2"));

  CHECK(fleet.list_tenants_on("s1") == "1,3");
  CHECK(fleet.owner(3) == "s1");
}

TEST_CASE("tenants that come to point at each other stay behind while their wave goes on", "[A5]") {
  const PlannedFleet fleet(FleetPlan{R"(
    CREATE TABLE posts (id serial PRIMARY KEY, tenant_id int NOT NULL, quotes int REFERENCES posts);
    INSERT INTO posts SELECT t, t FROM generate_series(1, 5) t)"});
  const Arguments wave{"move", "1", "2", "3", "4", "--to", "s1"};
  const auto [failpoint, from, to] =
      GENERATE(table<std::string, int, int>({{"slot-created", 5, 2}, {"armed", 2, 5}}));
  Process move = fleet.freeze_at(failpoint, wave);
  fleet["main"].app().run(fmt::format("UPDATE posts SET quotes = {} WHERE id = {}", to, from));
  move.thaw();

  const Outcome outcome = move.wait();
  INFO(outcome);
  CHECK(outcome.code == 1);
  CHECK(outcome.output_contains(fmt::format("of tenants {} and {}", from, to)));
  CHECK(fleet["main"].value("SELECT string_agg(tenant, ',' ORDER BY tenant) FROM pgreshard.routes "
                            "WHERE write_shard = 's1'") == "1,3,4");
  fleet["main"].app().run("UPDATE posts SET quotes = NULL WHERE id = 2");
}

}  // namespace pgreshard::test
