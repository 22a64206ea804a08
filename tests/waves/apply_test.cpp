#include "tests/waves/scenario.hpp"

namespace pgreshard::test {

TEST_CASE("a plan spreads live tenants over three shards, and a killed apply resumes") {
  const PlannedFleet fleet(9, "move: {wave_tenants: 2}", {{"main"}, {"s1"}, {"s2"}});
  const auto moves = fleet.json({"plan", "-o", "plan.yaml"}).at("moves");
  REQUIRE(moves.size() == 4);
  const int busy = std::stoi(moves[0].at("tenants")[0].get<std::string>());
  Ledger ledger(fleet, {.tenant = busy, .isolations = {read_committed}});

  fleet.kill_at("cutover-closed", apply_plan_file);
  fleet.kill_at("cutover-routed", apply_plan_file);
  CHECK(fleet.json(apply_plan_file).at("arrived") == 6);

  ledger.wait_for_writes();
  ledger.require_intact(fleet[fleet.owner(busy)]);
  for (const auto& move : moves) {
    for (const std::string tenant : move.at("tenants")) {
      CHECK(fleet.owner(std::stoi(tenant)) == move.at("to").get<std::string>());
      require_same_rows(fleet["main"], fleet[move.at("to")], {"entries", "drafts"},
                        "account = 0 AND tenant_id = " + tenant);
    }
  }
  CHECK(fleet.find_leaked_objects() == "");
  CHECK(fleet.json(apply_plan_file).at("arrived") == 6);
}

TEST_CASE("plans and dry runs write nothing to any database") {
  const PlannedFleet fleet(4, "");
  const std::string before = dump(fleet["main"]) + dump(fleet["s1"]);
  const auto history = read_table_contents(fleet["main"], "pgreshard.history");

  CHECK(fleet.json({"plan", "-o", "plan.yaml"}).at("tenants_to_move") == 2);
  CHECK(fleet.ok({"apply", "plan.yaml", "--dry-run"}).output_contains("s1"));
  fleet.ok({"place", "99", "--to", "s1", "--dry-run"});
  fleet.ok({"throttle", "--pause", "--dry-run"});
  fleet.ok({"shards", "--period", "10ms"});
  fleet.ok({"keys"});

  CHECK(dump(fleet["main"]) + dump(fleet["s1"]) == before);
  CHECK(read_table_contents(fleet["main"], "pgreshard.history") == history);
}

TEST_CASE("apply refuses a plan that the routes have made stale") {
  const PlannedFleet fleet(2, "", {{"main", "", nullptr, "weight: 0"}, {"s1"}, {"s2"}});
  const auto moves = fleet.json({"plan", "-o", "plan.yaml"}).at("moves");
  const std::string tenant = moves.at(0).at("tenants").at(0);
  const std::string elsewhere = moves.at(1).at("to");

  fleet.ok({"move", tenant, "--to", elsewhere, "--until", "planned"});
  fleet.expect_problem(1, "stale-plan.already-moving", apply_plan_file);
  fleet.ok({"move", tenant, "--to", elsewhere});
  fleet.expect_problem(1, "stale-plan.moved", apply_plan_file);
  fleet.ok({"rollback", tenant});
  fleet.expect_problem(1, "stale-plan.route-changed", apply_plan_file);
  write_file(fleet.directory() / "plan.yaml", "version: 1\nfleet: other\nmoves: []");
  fleet.expect_problem(1, "stale-plan.other-fleet", apply_plan_file);

  CHECK(fleet.list_tenants_on(moves[0].at("to")) == "");
}

TEST_CASE("a mistake in a plan is named with its line") {
  const PlannedFleet fleet(2, "");
  std::string many;
  for (int i = 0; i <= 10'000; ++i) many += "x,";
  for (const auto& [moves, message] : std::map<std::string, std::string>{
           {"{from: main, to: s2, tenants: [1]}", "s2"},
           {"{from: main, to: main, tenants: [1]}", "must differ"},
           {"{from: main, to: s1, tenant: [1]}", "tenants"},
           {"{from: main, to: s1, tenants: [one]}", "bigint"},
           {"{from: main, to: s1, tenants: [1]}, {from: main, to: s1, tenants: ['01']}", "already"},
           {many, "at most 10,000"}}) {
    fleet.write_plan(moves);
    CHECK_THAT(fleet.expect(2, apply_plan_file).err,
               Catch::Contains("plan.yaml:2") && Catch::Contains(message));
  }
  write_file(fleet.directory() / "plan.yaml", "version: 2\nwaves: []");
  CHECK(fleet.expect_problem(2, "usage", apply_plan_file).output_contains("up to version 1"));
}

TEST_CASE("an unreachable shard stops planning, and causes no move") {
  const PlannedFleet fleet(2, "");
  fleet.write_plan("{from: main, to: s1, tenants: [1]}");
  const Port nobody_listens;
  write_file(fleet.directory() / "pgreshard.yaml",
             fmt::format("shards: {{main: {{url: '{}'}}, s1: {{url: 'host=127.0.0.1 port={}'}}}}\n"
                         "tenant: {{column: tenant_id}}",
                         fleet["main"].url(), nobody_listens.number()));

  CHECK(fleet
            .expect_problem(3, "connection.unreachable",
                            {"plan", "--drain", "s1", "-o", "drain.yaml"})
            .output_contains("shard s1"));
  CHECK_FALSE(std::filesystem::exists(fleet.directory() / "drain.yaml"));
  const auto shards = fleet.expect(3, {"shards", "--period", "10ms", "--json"}).json().at("shards");
  CHECK(shards[0].at("tenants") == 2);
  CHECK(shards[1].at("reachable") == false);
  fleet.expect_error(3, "apply.unfinished", apply_plan_file);
  CHECK(fleet["main"].count("pgreshard.moves") == 0);
}

TEST_CASE("a shard that serves tenants cannot be left out of the configuration") {
  const PlannedFleet fleet(2, "");
  fleet.ok({"place", "9", "--to", "s1"});
  write_file(fleet.directory() / "pgreshard.yaml",
             fmt::format("shards: {{main: {{url: '{}'}}}}\ntenant: {{column: tenant_id}}",
                         fleet["main"].url()));

  CHECK(
      fleet.expect_problem(1, "directory.unlisted-shard", {"install"}).output_contains("tenant 9"));
  CHECK(fleet.expect_problem(1, "directory.unlisted-shard", {"check"}).output_contains("tenant 9"));
}

TEST_CASE("a drain takes back tenants in their hold, and one that has no rows yet") {
  const PlannedFleet fleet(3, "");
  fleet.ok({"move", "1", "2", "--to", "s1"});
  fleet.ok({"place", "9", "--to", "s1"});
  fleet["s1"].app().run("INSERT INTO entries (tenant_id, account, token) VALUES (1, 0, 'late')");
  const Process worker = fleet.start({"worker"});
  REQUIRE(wait_until([&] { return fleet.run({"status"}).output_contains("in one pause"); }));

  CHECK(fleet.json({"plan", "--drain", "s1", "-o", "plan.yaml"}).at("tenants_to_move") == 3);
  fleet.ok(apply_plan_file);

  CHECK(fleet["main"].count("pgreshard.routes", "write_shard = 'main'") == 4);
  CHECK(fleet["main"].count("entries", "token = 'late'") == 1);
}

}  // namespace pgreshard::test
