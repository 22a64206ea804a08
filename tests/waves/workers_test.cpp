#include <list>

#include "tests/waves/scenario.hpp"

namespace pgreshard::test {
namespace {

void add_workers(const Fleet& fleet, std::list<Process>& workers, int count,
                 const Environment& environment = {}) {
  for (int i = 0; i < count; ++i) {
    const Process& worker = workers.emplace_back(fleet.start({"worker"}, environment));
    REQUIRE(wait_until([&] { return worker.err().contains("is up"); }));
  }
}

std::string get_first_lease_epoch(const Fleet& fleet) {
  return fleet["main"].value("SELECT lease_epoch FROM pgreshard.moves WHERE id = 1");
}

}  // namespace

TEST_CASE("three workers carry a plan out, although one is killed", "[E7]") {
  const PlannedFleet fleet(
      FleetPlan{make_ledger_schema(6, 100) + "CREATE TABLE countries (code text PRIMARY KEY)",
                "tenant: {column: tenant_id}\ntables: {countries: reference}\nmove: {hold: 1s}",
                {{"main"}, {"s1"}, {"s2"}}});
  fleet.write_plan(
      "{from: main, to: s1, tenants: [1, 2]}, {from: main, to: s2, tenants: [3, 4]},"
      "{from: main, to: s1, tenants: [5]}");
  Ledger mover(fleet, {.tenant = 1, .isolations = {repeatable_read}});
  Ledger unmoved_ledger(fleet, {.tenant = 6, .isolations = {read_committed}});
  fleet.ok({"throttle", "--pause"});
  fleet.kill_at("indexes-dropped", apply_plan_file);
  std::list<Process> workers;
  add_workers(fleet, workers, 1);
  fleet.wait_for_reason("paused");
  add_workers(fleet, workers, 2);
  Process apply = fleet.start(apply_plan_file);

  workers.front().kill();
  fleet.ok({"throttle", "--continue"});

  require_success(apply);
  mover.wait_for_writes();
  mover.require_intact(fleet["s1"]);
  CHECK(unmoved_ledger.errors().empty());
  CHECK(fleet.list_tenants_on("s1") == "1,2,5");
  CHECK(fleet.list_tenants_on("s2") == "3,4");
  // Nobody but the two workers is left to do these.
  fleet["main"].app().run("INSERT INTO countries VALUES ('NO')");
  CHECK(wait_until([&] { return fleet["s2"].count("countries") == 1; }));
  CHECK(wait_until([&] { return fleet.list_tenants_on("main") == "6"; }));
  // All that remains is the reference stream's slot and its two publications.
  CHECK(wait_until([&] { return std::ranges::count(fleet.find_leaked_objects(), '\n') == 3; }));
}

TEST_CASE("a worker cleans up an expired hold while another tenant of the move only follows") {
  const PlannedFleet fleet(3, "move: {hold: 2s}");
  fleet.ok({"move", "1", "2", "--to", "s1", "--until", "verify"});
  fleet.ok({"cutover", "1"});

  const Process worker = fleet.start_worker();

  CHECK(wait_until([&] { return fleet.list_tenants_on("main") == "2,3"; }));
  fleet["main"].app().run("INSERT INTO drafts (tenant_id, account) VALUES (2, 0)");
  CHECK(wait_until([&] {
    return fleet["s1"].count("drafts", "tenant_id = 2") ==
           fleet["main"].count("drafts", "tenant_id = 2");
  }));
  CHECK(fleet.owner(2) == "main");
}

TEST_CASE("a worker takes over from one that dies or freezes in a cutover", "[E7]") {
  const std::string failpoint = GENERATE("cutover-closed:kill-host", "cutover-routed:kill-host",
                                         "cutover-closed:kill", "cutover-reached:freeze");
  CAPTURE(failpoint);
  const PlannedFleet fleet(3, "");
  fleet.write_plan("{from: main, to: s1, tenants: [1, 2]}");
  fleet.ok({"throttle", "--pause"});
  fleet.kill_at("planned", apply_plan_file);
  std::list<Process> workers;
  add_workers(fleet, workers, 1, {{"PGRESHARD_FAILPOINT", failpoint}});
  fleet.wait_for_reason("paused");
  add_workers(fleet, workers, 2);
  const std::string lease = get_first_lease_epoch(fleet);
  Ledger ledger(fleet, {.isolations = {read_committed}});

  fleet.ok({"throttle", "--continue"});
  if (failpoint.contains(":kill")) {
    REQUIRE(workers.front().wait().code == killed_code);
    CHECK(
        wait_until([&] { return get_first_lease_epoch(fleet) != lease; }, std::chrono::seconds(5)));
  } else {
    workers.front().wait_until_frozen();
  }

  REQUIRE(wait_until([&] { return fleet.owner(1) == "s1" && fleet.owner(2) == "s1"; }));
  if (failpoint.ends_with("freeze")) workers.front().thaw();
  ledger.wait_for_writes();
  ledger.require_intact(fleet["s1"]);
  CHECK(fleet["main"].app().sqlstate("DELETE FROM drafts WHERE tenant_id = 1") == "RS001");
}

TEST_CASE("apply keeps to a shard's max_moves") {
  const PlannedFleet fleet(3, "", {{"main"}, {"s1", "", nullptr, "max_moves: 1"}});
  fleet.write_plan("{from: main, to: s1, tenants: [2]}, {from: main, to: s1, tenants: [1]}");
  fleet.ok({"throttle", "--pause"});
  Process apply = fleet.start(apply_plan_file);
  fleet.wait_for_reason("paused");

  CHECK(fleet["main"].rows("SELECT tenant FROM pgreshard.move_tenants") == Rows{{"2"}});

  fleet.ok({"throttle", "--reset"});
  require_success(apply);
  CHECK(fleet.list_tenants_on("s1") == "1,2");
}

}  // namespace pgreshard::test
