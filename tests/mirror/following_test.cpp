#include "tests/mirror/scenario.hpp"

namespace pgreshard::test {
namespace {

// On a slow machine a feed may tire of waiting for the other, and compare the tenant instead. So
// this moves tenant 1 to and fro until `seen`, and returns the condition for s1's tenants.
std::string move_until(const MirroredLedger& fleet, const std::function<bool()>& seen) {
  for (int trip = 0; trip < 8; ++trip) {
    const bool outward = fleet.json({"route", "1"}).at("write") == "main";
    fleet.ok({"move", "1", "--to", outward ? "s1" : "main"});
    if (wait_until(seen, std::chrono::seconds(5))) return outward ? "tenant_id = 1" : "false";
  }
  FAIL("the mirror never took a tenant over as it stood");
  return "";
}

}  // namespace

TEST_CASE("a mirror follows moves, rollbacks, cleanups and new tenants under live writes") {
  const MirroredLedger fleet;
  Ledger mover(fleet, {.tenant = 1, .isolations = {read_committed}});
  Ledger bystander(fleet, {.tenant = 2, .isolations = {read_committed}});
  Process mirror = fleet.start(fleet.command());
  fleet.wait_for_mirror();
  SteadyReport report(fleet.mirror);

  fleet.ok({"move", "1", "3", "--to", "s1"});
  mover.wait_for_writes();
  fleet.ok({"rollback", "1"});
  fleet.ok({"cleanup", "--now"});
  fleet.ok({"place", "8", "--to", "s1"});
  fleet.ok({"place", "9", "--to", "main"});
  CHECK(fleet.ok({"verify"}).output_contains("rows of s1 against the mirror"));
  // A key that holds on each shard only, a tenant that nobody placed, and real deletions.
  fleet["s1"].app().run(
      "INSERT INTO labels VALUES ('twin', 8); DELETE FROM drafts "
      "WHERE tenant_id = 3 AND account < 4");
  fleet["main"].app().run(
      "INSERT INTO colours VALUES ('blue');"
      "INSERT INTO labels VALUES ('twin', 9), ('unplaced', 10), ('also of nobody', NULL)");
  REQUIRE(wait_until([&] { return fleet.mirror.count("colours") == 2; }));

  mover.stop();
  bystander.stop();
  fleet.wait_for_mirror();
  INFO(mirror.err());
  report.require_steady();
  mover.require_intact(fleet.mirror);
  bystander.require_intact(fleet.mirror);
  fleet.require_mirrored("tenant_id IN (3, 8)");
  fleet.ok({"install"});  // no worker has brought the new colour to s1
  fleet.ok({"status", "--check"});

  fleet.ok({"mirror", "--stop"});
  CHECK(mirror.wait().code == 0);
  CHECK(fleet.find_leaked_objects() == "");
}

TEST_CASE("a mirror that is killed resumes, whatever has moved meanwhile") {
  MirroredLedger fleet;
  fleet.set_move_keys("hold: 0s");
  Ledger ledger(fleet, {.tenant = 1, .isolations = {read_committed}});
  for (const char* point : {"step-taken", "slot-created", "backfill-chunk", "replay-applied"}) {
    fleet.kill_at(point, fleet.command(), 2);
  }
  // In the middle of the first copy.
  fleet.ok({"move", "3", "--to", "s1"});
  fleet.ok(fleet.command({"--once"}));
  SteadyReport report(fleet.mirror);

  // There and back: home's stream has the writes of before and after, and not those in between.
  fleet.ok({"move", "1", "--to", "s1"});
  ledger.wait_for_writes();
  fleet.ok({"move", "1", "3", "--to", "main"});
  fleet.kill_at("mirror-adopted", fleet.command());
  fleet.kill_at("repair-compared", fleet.command());

  std::string on_s1;
  for (const std::string point : {"mirror-drained", "mirror-taken-over"}) {
    // The kills can leave a feed with a tenant to give up, and it would die of that one.
    fleet.ok({"mirror", "--once"});
    Process mirror = fleet.start(fleet.command(), {{"PGRESHARD_FAILPOINT", point + ":kill"}});
    fleet.wait_for_mirror();
    on_s1 = move_until(fleet, [&] { return !mirror.running(); });
    REQUIRE(mirror.wait().code == killed_code);
  }
  ledger.wait_for_writes();
  ledger.stop();
  fleet.ok({"mirror", "--once"});
  report.require_steady();
  ledger.require_intact(fleet.mirror);
  fleet.require_mirrored(on_s1);
}

TEST_CASE("a feed that finds a tenant cleaned up hands on the rows that it cannot fetch") {
  MirroredLedger fleet;
  fleet.set_move_keys("hold: 0s");
  fleet.ok(fleet.command({"--once"}));
  SteadyReport report(fleet.mirror);
  Process mirror = fleet.start(fleet.command());
  fleet.wait_for_mirror();

  // Each feed's next sync point waits, with no snapshot, for this lock.
  Client holder = fleet.mirror.admin();
  holder.run("BEGIN; LOCK pgreshard.sources");
  REQUIRE(wait_until([&] {
    return fleet.mirror.count("pg_locks",
                              "NOT granted AND relation = 'pgreshard.sources'::regclass") == 2;
  }));
  fleet["main"].app().run(
      "UPDATE memos SET body = 'changed' FROM entries WHERE id = entry_id AND tenant_id = 1");
  fleet.ok({"move", "1", "--to", "s1"});
  REQUIRE(fleet["main"].count("entries", "tenant_id = 1") == 0);
  holder.run("COMMIT");

  fleet.wait_for_mirror();
  INFO(mirror.err());
  report.require_steady();
  fleet.require_mirrored("tenant_id = 1");
}

}  // namespace pgreshard::test
