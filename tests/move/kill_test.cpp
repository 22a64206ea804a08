#include "tests/move/scenario.hpp"

namespace pgreshard::test {
namespace {

// Kills a move at `point` under live writes, and requires that the same command finishes it.
void kill_and_run_again(const std::string& point, const std::string& move_keys = "") {
  INFO("killed at " << point);
  const InstalledLedger fleet("hold: 0s, " + move_keys);
  const auto loaded = read_table_contents(fleet["main"], "entries", "tenant_id = 1");
  Ledger moving(fleet);
  Ledger bystander(fleet, {.tenant = 2, .isolations = {read_committed}});

  fleet.kill_at(point, move_first());
  const bool source_accepts = fleet.try_write("main").empty();
  const bool destination_accepts = fleet.try_write("s1").empty();
  REQUIRE_FALSE((source_accepts && destination_accepts));
  bystander.wait_for_writes(2);

  fleet.ok(move_first());
  moving.wait_for_writes(2);
  moving.require_intact(fleet["s1"]);
  require_same(loaded,
               read_table_contents(fleet["s1"], "entries", "tenant_id = 1 AND account = 0"));
  bystander.require_intact(fleet["main"]);
  CHECK(bystander.errors().empty());
  CHECK(fleet.owner() == "s1");
  CHECK(fleet.try_write("main") == "RS001");
  CHECK(fleet.read_rows_on("main") == 0);
  CHECK(fleet.indexes("s1") == fleet.indexes("main"));
  CHECK(fleet.find_leaked_objects() == "");
}

}  // namespace

TEST_CASE("a move that is killed while it copies is finished by the same command") {
  kill_and_run_again(GENERATE("planned", "slot-created", "indexes-dropped", "backfill-chunk",
                              "indexes-built", "replay-applied", "replay-stored", "verify-round"));
}

TEST_CASE("a move that is killed while reads are flipped is finished by the same command") {
  kill_and_run_again("flipped", "read_soak: 100ms");
}

TEST_CASE("a move that is killed in its cutover is finished by the same command", "[E7]") {
  kill_and_run_again(GENERATE("armed", "cutover-prepared", "cutover-paused", "cutover-closed",
                              "cutover-reached", "cutover-routed", "cutover-opened",
                              "cutover-redirected", "cutover-resumed"));
}

TEST_CASE("a move that is killed after its cutover is finished by the same command") {
  kill_and_run_again(GENERATE("sealed", "cleanup-batch"));
}

}  // namespace pgreshard::test
