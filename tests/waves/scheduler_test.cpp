#include "tests/waves/scenario.hpp"

namespace pgreshard::test {
namespace {

// Tenant 1 is planned for s1, and tenant 2 for s2.
struct TwoDestinationFleet : PlannedFleet {
  TwoDestinationFleet() : PlannedFleet(3, "", {{"main"}, {"s1"}, {"s2"}}) {
    write_plan("{from: main, to: s1, tenants: [1]}, {from: main, to: s2, tenants: [2]}");
  }

  [[nodiscard]] std::int64_t count_slots() const {
    return (*this)["main"].count("pg_replication_slots", "database = current_database()");
  }

  void require_moved() const {
    REQUIRE(owner(1) == "s1");
    REQUIRE(owner(2) == "s2");
    require_same_rows((*this)["main"], (*this)["s1"], {"entries"}, "tenant_id = 1");
    require_same_rows((*this)["main"], (*this)["s2"], {"entries"}, "tenant_id = 2");
  }
};

}  // namespace

TEST_CASE("resume finishes the moves of an apply that was killed before their wave formed",
          "[J5]") {
  const TwoDestinationFleet fleet;
  fleet.kill_at("planned", apply_plan_file, 2);
  REQUIRE(fleet["main"].count("pgreshard.moves", "wave IS NULL") == 2);

  fleet.ok({"resume"});

  fleet.require_moved();
  CHECK(fleet["main"].value(
            "SELECT count(wave) || ' in ' || count(DISTINCT wave) FROM pgreshard.moves") ==
        "2 in 1");
  CHECK(fleet.find_leaked_objects() == "");
}

TEST_CASE("resume keeps a wave on its one slot", "[J5]") {
  const TwoDestinationFleet fleet;
  // A move that has stored no copy state yet would start again on a slot of its own.
  fleet.ok({"throttle", "--pause"});
  Process apply = fleet.start(apply_plan_file);
  REQUIRE(wait_until(
      [&] { return fleet["main"].count("pgreshard.move_tenants", "stage = 'backfill'") == 2; }));
  apply.kill();
  fleet.ok({"throttle", "--continue"});

  Process resume = fleet.freeze_at("cutover-closed", {"resume"});
  CHECK(fleet.count_slots() == 1);
  resume.thaw();

  require_success(resume);
  fleet.require_moved();
  CHECK(fleet.find_leaked_objects() == "");
}

TEST_CASE("a worker runs the moves that apply stores, as one wave") {
  const TwoDestinationFleet fleet;
  const Process worker = fleet.start({"worker"});
  REQUIRE(wait_until([&] { return worker.err().contains("is up"); }));

  fleet.ok(apply_plan_file);

  fleet.require_moved();
  CHECK(fleet["main"].value(
            "SELECT count(wave) || ' in ' || count(DISTINCT wave) FROM pgreshard.moves") ==
        "2 in 1");
}

TEST_CASE(
    "apply runs its moves itself when the only worker freezes while it holds the scheduler lock") {
  const TwoDestinationFleet fleet;
  fleet.kill_at("planned", apply_plan_file, 2);
  const Process worker = fleet.freeze_at("scheduler-locked", {"worker"});

  fleet.ok(apply_plan_file);

  fleet.require_moved();
}

TEST_CASE("apply succeeds across a restart of the directory", "[J5]") {
  // With max_moves 1, the second move is stored only after the restart.
  const std::string limit = GENERATE("max_moves: 2", "max_moves: 1");
  CAPTURE(limit);
  Server home;
  const PlannedFleet fleet(3, "", {{"main", "", &home, limit}, {"s1"}});
  fleet.write_plan("{from: main, to: s1, tenants: [1]}, {from: main, to: s1, tenants: [2]}");
  Process apply = fleet.freeze_at("indexes-dropped", apply_plan_file);

  home.crash();
  apply.thaw();
  REQUIRE(wait_until([&] { return apply.err().contains("cannot reach") || !apply.running(); }));
  home.start();

  require_success(apply);
  CHECK(fleet.owner(1) == "s1");
  CHECK(fleet.owner(2) == "s1");
  require_same_rows(fleet["main"], fleet["s1"], {"entries"}, "tenant_id IN (1, 2)");
}

TEST_CASE("moves that only follow do not count against max_moves", "[J5]") {
  const PlannedFleet fleet(3, "");
  const Process first = fleet.start({"move", "1", "--to", "s1", "--until", "verify", "--follow"});
  const Process second = fleet.start({"move", "2", "--to", "s1", "--until", "replay", "--follow"});
  REQUIRE(wait_until([&] {
    return fleet["main"].count("pgreshard.move_tenants", "stage = goal AND complete") == 2;
  }));
  fleet.write_plan("{from: main, to: s1, tenants: [3]}");

  Process apply = fleet.start(apply_plan_file);

  REQUIRE(wait_until([&] { return fleet.owner(3) == "s1"; }));
  require_success(apply);
  CHECK(fleet.owner(1) == "main");
}

}  // namespace pgreshard::test
