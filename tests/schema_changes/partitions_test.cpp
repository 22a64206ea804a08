#include "tests/schema_changes/shop.hpp"

namespace pgreshard::test {
namespace {

const Arguments kReplayFirst{"move", "1", "--to", "s1", "--until", "replay"};

std::string build_partition_sql(int hour) {
  return fmt::format("CREATE TABLE events_{0} PARTITION OF events FOR VALUES FROM ({0}) TO ({1})",
                     hour, hour + 1);
}

void require_first_tenant_copied(const Fleet& fleet) {
  require_same_rows(fleet["main"], fleet["s1"], {"orders", "events"}, "tenant_id = 1");
}

}  // namespace

TEST_CASE("new enum labels, new partitions and retention cost a move no repair", "[I3]") {
  FleetPlan plan = make_shop_plan();
  // Without a primary key, a publication lists each partition.
  if (GENERATE(false, true)) {
    plan.schema += R"(;
      ALTER TABLE events DROP CONSTRAINT events_pkey;
      CREATE UNIQUE INDEX ON events (tenant_id, id, hour))";
  }
  const InstalledFleet fleet(plan);
  const auto replay_without_repair = [&] {
    CHECK_FALSE(fleet.ok(kReplayFirst).has_event("repair"));
    require_first_tenant_copied(fleet);
  };
  replay_without_repair();

  run_on_both_shards(fleet, "ALTER TYPE state ADD VALUE 'sent' BEFORE 'paid'");
  run_on_both_shards(fleet, build_partition_sql(2));
  fleet["main"].run(R"(
    UPDATE orders SET state = 'sent';
    INSERT INTO events VALUES (1, 1, 2, 0), (1, 2, 2, 0), (2, 1, 2, 0), (1, 100, 0, 0);
    UPDATE events SET size = 7 WHERE hour = 2;
    DELETE FROM events WHERE hour = 2 AND id = 2)");
  run_on_both_shards(fleet, "DROP TABLE events_0");
  replay_without_repair();

  // A stream sees retention on one shard before the other, and a partition that comes with rows.
  fleet["main"].run(R"(
    UPDATE events SET size = 8;
    DROP TABLE events_1;
    CREATE TABLE events_3 (LIKE events);
    INSERT INTO events_3 VALUES (1, 1, 3, 0), (2, 1, 3, 0);
    ALTER TABLE events ATTACH PARTITION events_3 FOR VALUES FROM (3) TO (4))");
  fleet["s1"].run(build_partition_sql(3));
  fleet.kill_at("schema-change-examined", kReplayFirst);
  replay_without_repair();
  fleet["s1"].run("DROP TABLE events_1");
  fleet["main"].run("UPDATE events SET size = 9");
  CHECK_FALSE(fleet.ok({"move", "1", "--to", "s1"}).has_event("repair"));
  require_first_tenant_copied(fleet);
}

TEST_CASE("a change to one table repairs that table alone, on the same slot", "[I3]") {
  const InstalledFleet fleet(make_shop_plan());
  fleet.ok(kReplayFirst);
  // A repair of `events` would undo this.
  fleet["s1"].admin().run(
      "SET session_replication_role = replica; UPDATE events SET size = -1 WHERE id = 0");
  const auto require_only_orders_repaired = [&] {
    fleet["main"].run("UPDATE events SET size = size + 1 WHERE id > 0");
    fleet.ok(kReplayFirst);
    require_same_rows(fleet["main"], fleet["s1"], {"orders", "events"}, "tenant_id = 1 AND id > 0");
    CHECK(fleet["s1"].count("events", "size = -1") == 1);
  };

  fleet["main"].run("UPDATE orders SET total = 5");
  run_on_both_shards(fleet,
                     "ALTER TABLE orders DROP state, ADD code uuid DEFAULT gen_random_uuid()");
  require_only_orders_repaired();

  fleet["main"].run("TRUNCATE orders; INSERT INTO orders (tenant_id) VALUES (1), (2)");
  require_only_orders_repaired();

  run_on_both_shards(fleet,
                     "CREATE TABLE notes (id int, tenant_id int, PRIMARY KEY (tenant_id, id))");
  fleet["main"].run("INSERT INTO notes VALUES (1, 1), (2, 2)");
  fleet.ok({"install"});
  require_only_orders_repaired();
  fleet["main"].run("INSERT INTO notes VALUES (3, 1)");
  require_only_orders_repaired();
  CHECK(fleet["s1"].count("notes") == 2);

  fleet["main"].run("DELETE FROM notes");
  run_on_both_shards(fleet, "DROP TABLE notes");
  require_only_orders_repaired();
}

TEST_CASE("a repair that is killed continues where it stopped", "[I3]") {
  FleetPlan plan = make_shop_plan();
  plan.schema += "; INSERT INTO orders (tenant_id) SELECT 1 FROM generate_series(1, 5000); ANALYZE";
  plan.config += "move: {chunk_size: 4kB, lanes: 1}";
  const InstalledFleet fleet(plan);
  fleet.ok({"move", "1", "--to", "s1", "--until", "backfill"});
  run_on_both_shards(fleet, "ALTER TABLE orders ADD code uuid DEFAULT gen_random_uuid()");
  const std::string last_id = fleet["s1"].value("SELECT max(id) FROM orders");
  fleet["main"].run("ANALYZE orders");
  fleet["s1"].admin().run("SET session_replication_role = replica; DELETE FROM orders WHERE id = " +
                          last_id);
  fleet.kill_at("repair-progress-stored", kReplayFirst, 2);

  // Only a comparison of the first chunk could find this row.
  fleet["s1"].admin().run(
      "SET session_replication_role = replica; INSERT INTO orders VALUES (-1, 1)");
  CHECK(fleet.ok(kReplayFirst).has_event("repair.finished"));
  require_same_rows(fleet["main"], fleet["s1"], {"orders"}, "tenant_id = 1 AND id > 0");
  CHECK(fleet["s1"].count("orders", "id = -1") == 1);
}

TEST_CASE("a partition that is dropped in a hold breaks no seal, but a write does", "[I4]") {
  const InstalledFleet fleet(make_shop_plan());
  fleet.ok({"move", "1", "2", "--to", "s1"});
  run_on_both_shards(fleet, "DROP TABLE events_0;" + build_partition_sql(2));
  const auto write_to_old_copy = [&](const std::string& sql) {
    fleet["main"].admin().run("SET session_replication_role = replica;" + sql);
  };

  write_to_old_copy("UPDATE events SET size = size + 1 WHERE id = 20");
  fleet.expect_error(1, "seal.broken", {"rollback", "1"});
  write_to_old_copy("UPDATE events SET size = size - 1 WHERE id = 20");
  write_to_old_copy("INSERT INTO events VALUES (2, 1, 2, 0)");
  fleet.expect_error(1, "seal.broken", {"cleanup", "2", "--now"});
  write_to_old_copy("DELETE FROM events_2");

  fleet.ok({"cleanup", "2", "--now"});
  CHECK(fleet["main"].count("events", "tenant_id = 2") == 0);
  fleet["s1"].run("INSERT INTO events VALUES (1, 1, 2, 0)");
  fleet.ok({"rollback", "1"});
  require_first_tenant_copied(fleet);
}

TEST_CASE("reverse replication follows retention on either shard first", "[I4]") {
  const InstalledFleet fleet(make_shop_plan());
  fleet.ok({"move", "1", "--to", "s1"});
  Process worker = fleet.start_worker();
  const auto wait_for_replay = [&](int size) {
    fleet["s1"].run(fmt::format("UPDATE events SET size = {} WHERE hour = 1", size));
    REQUIRE(wait_until(
        [&] { return fleet["main"].count("events", fmt::format("size = {}", size)) == 10; }));
  };
  wait_for_replay(-1);
  const std::size_t log_length = worker.err().size();

  fleet["main"].run("DROP TABLE events_0");
  REQUIRE(wait_until([&] { return worker.err().contains("events_0"); }));
  fleet["s1"].run("DROP TABLE events_0");
  wait_for_replay(-2);
  CHECK_FALSE(worker.interrupt().err.substr(log_length).contains("[repair.required]"));
  fleet.ok({"cleanup", "1", "--now"});
  CHECK(fleet["main"].count("events", "tenant_id = 1") == 0);
}

TEST_CASE("a seal that retention and a migration break together blames no writer", "[I4]") {
  FleetPlan plan = make_shop_plan();
  std::string migration = "DROP TABLE events_0";
  if (GENERATE(false, true)) {
    migration += "; ALTER TABLE events DROP size";
  } else {
    plan.schema += R"(;
      CREATE UNIQUE INDEX ON events (id, hour);
      CREATE TABLE tags (event_id int, hour int, PRIMARY KEY (event_id, hour));
      INSERT INTO tags SELECT id, hour FROM events)";
    plan.config = R"(
tenant: {column: tenant_id}
tables:
  prices: reference
  jobs: local
  tags: {via: {table: events, join: {event_id: id, hour: hour}}}
accept: {unique_per_shard: all}
)";
  }
  const InstalledFleet fleet(plan);
  fleet.ok({"move", "1", "--to", "s1"});
  run_on_both_shards(fleet, migration);
  const auto blames_migration = [&] {
    return fleet.expect_error(1, "seal.broken", {"cleanup", "1", "--now"})
        .output_contains("after a schema change");
  };
  CHECK(blames_migration());
  fleet["main"].admin().run(
      "SET session_replication_role = replica; UPDATE events SET id = 100 WHERE id = 20");
  CHECK_FALSE(blames_migration());
}

}  // namespace pgreshard::test
