#include "tests/move/scenario.hpp"

namespace pgreshard::test {
namespace {

void require_only_retryable_errors(Ledger& ledger) {
  const auto errors = ledger.errors();
  for (const auto& [state, count] : errors) {
    INFO(count << " errors with SQLSTATE " << state);
    REQUIRE((state == "RS001" || state == "RS002" || state == "40001"));
  }
  REQUIRE(errors.contains("RS001"));
}

}  // namespace

TEST_CASE("writers at every isolation level lose nothing, and a bystander notices nothing",
          "[E1][E5]") {
  const InstalledLedger fleet("hold: 0s");
  Ledger moving(fleet);
  Ledger bystander(fleet, {.tenant = 2, .isolations = {read_committed, repeatable_read}});
  const auto untouched = read_table_contents(fleet["main"], "entries", "tenant_id = 3");
  const auto loaded =
      read_table_contents(fleet["main"], "entries", "tenant_id = 1 AND account = 0");

  Process move = fleet.freeze_at("backfill-chunk", move_first(), 3);
  moving.wait_for_writes();
  move.thaw();
  require_exit(move, 0);
  moving.wait_for_writes();

  moving.require_intact(fleet["s1"]);
  require_only_retryable_errors(moving);
  require_same(loaded,
               read_table_contents(fleet["s1"], "entries", "tenant_id = 1 AND account = 0"));
  bystander.require_intact(fleet["main"]);
  CHECK(bystander.errors().empty());
  require_same(untouched, read_table_contents(fleet["main"], "entries", "tenant_id = 3"));
  CHECK(fleet.read_rows_on("main") == 0);
  CHECK(fleet.read_rows_on("s1", "tenant_id <> 1") == 0);
  CHECK(fleet.find_leaked_objects() == "");
}

TEST_CASE("a shard that already serves a tenant takes two more without disturbing it", "[E12]") {
  const InstalledLedger fleet("hold: 0s");
  fleet.ok({"move", "3", "--to", "s1"});
  Ledger resident(fleet,
                  {.tenant = 3, .isolations = {read_committed}, .url = fleet["s1"].url(app_role)});
  Ledger first(fleet, {.tenant = 1});
  Ledger second(fleet, {.tenant = 2});

  Process move = fleet.freeze_at("backfill-chunk", {"move", "1", "2", "--to", "s1"});
  CHECK(fleet.indexes("s1") == fleet.indexes("main"));
  move.thaw();
  require_exit(move, 0);

  for (Ledger* ledger : {&first, &second}) {
    ledger->wait_for_writes();
    ledger->require_intact(fleet["s1"]);
    require_only_retryable_errors(*ledger);
  }
  resident.require_intact(fleet["s1"]);
  CHECK(resident.errors().empty());
  CHECK(fleet.find_leaked_objects() == "");
}

TEST_CASE("a tenant that is writing moves there and back again", "[E13]") {
  const InstalledLedger fleet("hold: 0s");
  Ledger ledger(fleet);
  fleet.ok(move_first());
  ledger.wait_for_writes();
  fleet.ok({"move", "1", "--to", "main"});
  ledger.wait_for_writes();

  ledger.require_intact(fleet["main"]);
  require_only_retryable_errors(ledger);
  CHECK(fleet.read_rows_on("s1") == 0);
  CHECK(fleet.find_leaked_objects() == "");
}

}  // namespace pgreshard::test
