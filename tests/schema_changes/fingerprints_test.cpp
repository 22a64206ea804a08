#include "tests/schema_changes/shop.hpp"

namespace pgreshard::test {

TEST_CASE("a fence that loses one trigger just before the pause stops the cutover", "[C10]") {
  const InstalledFleet fleet(make_shop_plan());
  Process move = fleet.freeze_at("cutover-prepared", {"move", "1", "--to", "s1"});
  fleet["main"].run(GENERATE("DROP TRIGGER pgreshard_update ON orders",
                             "DROP TRIGGER pgreshard_truncate ON events"));
  move.thaw();
  const Outcome refused = move.wait();
  INFO(refused);
  CHECK(refused.code == 1);
  CHECK(refused.has_problem("fences"));
  CHECK(fleet.json({"route", "1"}).at("write") == "main");
}

TEST_CASE("a table whose key changes in mid-backfill is repaired", "[I3]") {
  const InstalledFleet fleet({.schema = R"(
    CREATE TABLE items (tenant_id int NOT NULL, id int, code int NOT NULL, PRIMARY KEY (tenant_id, id));
    INSERT INTO items SELECT 1, n, -n FROM generate_series(1, 2000) n;
    ANALYZE items)",
                              .config = "tenant: {column: tenant_id}\n"
                                        "move: {chunk_size: 8kB, lanes: 1}"});
  const Arguments replay{"move", "1", "--to", "s1", "--until", "replay"};
  fleet.kill_at("backfill-chunk", replay, 3);
  REQUIRE(fleet["s1"].count("items") > 0);
  REQUIRE(fleet["s1"].count("items") < 2000);
  run_on_both_shards(
      fleet, "ALTER TABLE items DROP CONSTRAINT items_pkey, ADD PRIMARY KEY (tenant_id, code)");
  CHECK(fleet.ok(replay).has_event("repair.required"));
  require_same_rows(fleet["main"], fleet["s1"], {"items"});
}

TEST_CASE("an enum label that is added, written and renamed between two runs is replayed", "[I3]") {
  FleetPlan plan = make_shop_plan();
  plan.schema += R"(;
    CREATE DOMAIN states AS state[];
    CREATE TABLE histories (tenant_id int, id int, history states, PRIMARY KEY (tenant_id, id));
    CREATE TABLE totals (tenant_id int, state state, PRIMARY KEY (tenant_id, state)))";
  const InstalledFleet fleet(plan);
  const Arguments replay{"move", "1", "--to", "s1", "--until", "replay"};
  fleet.ok(replay);
  run_on_both_shards(fleet, "ALTER TYPE state ADD VALUE 'snet'");
  fleet["main"].run(R"(
    UPDATE orders SET state = 'snet';
    INSERT INTO histories VALUES (1, 1, '{new,snet}');
    INSERT INTO totals VALUES (1, 'snet'))");
  run_on_both_shards(fleet, "ALTER TYPE state RENAME VALUE 'snet' TO 'sent'");
  fleet.ok(replay);
  require_same_rows(fleet["main"], fleet["s1"], {"orders", "histories", "totals"}, "tenant_id = 1");
}

}  // namespace pgreshard::test
