#include "tests/replay/replayed.hpp"

namespace pgreshard::test {
namespace {

void finish_by_repair(const Replayed& fleet, const std::string& table = "items") {
  const Outcome outcome = fleet.ok(Replayed::until("hold"));
  CHECK(outcome.has_event("repair"));
  CHECK(outcome.output_contains("tenant 1: verify"));
  fleet.require_copy(table);
  CHECK(fleet.find_leaked_objects() == "");
}

void run_on_both_shards(const Fleet& fleet, const std::string& sql) {
  fleet["s1"].run(sql);
  fleet["main"].run(sql);
}

}  // namespace

TEST_CASE("a change that sends no rows down the stream voids the verification", "[C10]") {
  const Replayed fleet(items_schema);
  fleet.ok(Replayed::until("verify"));
  SECTION("TRUNCATE") {
    fleet["main"].run("TRUNCATE items; INSERT INTO items VALUES (1, 1, 'c2')");
  }
  SECTION("TRUNCATE on the destination") {
    fleet["s1"].admin().run("SET session_replication_role = replica; TRUNCATE items");
  }
  SECTION("a column that is dropped and added again") {
    fleet["main"].run("ALTER TABLE items DROP body, ADD body text DEFAULT 'new'");
  }
  SECTION("a rewrite that keeps the type") {
    fleet["main"].run("ALTER TABLE items ALTER n TYPE int USING id * 2");
  }
  finish_by_repair(fleet);
}

TEST_CASE("a rewrite just before the pause is not cut over", "[C10]") {
  const Replayed fleet(items_schema);
  Process move = fleet.freeze_at("cutover-prepared", Replayed::until("hold"));
  fleet["main"].run("ALTER TABLE items ALTER n TYPE int USING id * 2");
  move.thaw();
  REQUIRE(move.wait().code == 0);
  fleet.require_copy("items");
}

TEST_CASE("a fence that is switched off just before the pause stops the cutover", "[C10]") {
  const Replayed fleet(items_schema);
  Process move = fleet.freeze_at("cutover-prepared", Replayed::until("hold"));
  fleet["main"].run("ALTER TABLE items DISABLE TRIGGER pgreshard_update");
  move.thaw();
  CHECK(move.wait().code == 1);
  CHECK(fleet.json({"route", "1"}).at("write") == "main");
}

TEST_CASE("an attached partition brings its rows along", "[C10][A8]") {
  const Replayed fleet(
      "CREATE TABLE events (tenant_id int, id int, PRIMARY KEY (tenant_id, id)) PARTITION BY RANGE "
      "(id);"
      "CREATE TABLE early PARTITION OF events FOR VALUES FROM (0) TO (100);"
      "INSERT INTO events VALUES (1, 1), (2, 2)");
  fleet.ok(Replayed::until("verify"));
  fleet["s1"].run("CREATE TABLE late PARTITION OF events FOR VALUES FROM (100) TO (200)");
  fleet["main"].run(
      "CREATE TABLE late (LIKE events INCLUDING ALL); INSERT INTO late VALUES (1, 150);"
      "ALTER TABLE events ATTACH PARTITION late FOR VALUES FROM (100) TO (200)");
  fleet.ok({"install"});
  fleet.ok(Replayed::until("hold"));
  fleet.require_copy("events");
}

TEST_CASE("a new partition without a replica identity takes the application's writes",
          "[A8][A10]") {
  const Replayed fleet(
      "CREATE TABLE events (tenant_id int NOT NULL, id int NOT NULL, n int, UNIQUE (tenant_id, id))"
      "  PARTITION BY RANGE (id);"
      "CREATE TABLE early (n int, id int NOT NULL, tenant_id int NOT NULL);"
      "ALTER TABLE events ATTACH PARTITION early FOR VALUES FROM (0) TO (10);"
      "INSERT INTO events VALUES (1, 1), (1, 2), (1, 3)");
  fleet.ok(Replayed::until("verify"));
  fleet.replay("UPDATE events SET n = 5 WHERE id = 1; DELETE FROM events WHERE id = 2", "events");

  run_on_both_shards(fleet, "CREATE TABLE late PARTITION OF events DEFAULT");
  fleet.write(
      "INSERT INTO events VALUES (1, 11), (1, 12);"
      "UPDATE events SET n = 6; DELETE FROM events WHERE id = 12");
  fleet.ok(Replayed::until("hold"));
  fleet.require_copy("events");
  for (const char* shard : {"main", "s1"}) {
    CHECK(fleet[shard].count("pg_index", "indrelid = 'late'::regclass AND indisreplident") == 1);
  }
}

TEST_CASE("an accepted publication of all tables hinders no move", "[C12]") {
  const Replayed fleet(FleetPlan{.schema = items_schema,
                                 .config = "tenant: {column: tenant_id}\naccept: "
                                           "{unique_per_shard: all, publications: [theirs]}\n"});
  for (const char* shard : {"main", "s1"}) {
    fleet[shard].admin().run("CREATE PUBLICATION theirs FOR ALL TABLES");
    CHECK(fleet[shard].rows(
              "SELECT relname FROM pg_class WHERE relkind = 'r' AND relreplident <> 'f' "
              "AND relnamespace = 'pgreshard'::regnamespace "
              "AND pg_get_replica_identity_index(oid) IS NULL") == Rows{});
  }
  fleet.ok(Replayed::until("hold"));
  fleet.require_copy("items");
}

TEST_CASE("a partition that was detached for a while is compared again", "[C10][A8]") {
  const Replayed fleet(
      "CREATE TABLE events (tenant_id int, id int, PRIMARY KEY (tenant_id, id))"
      "  PARTITION BY RANGE (id);"
      "CREATE TABLE early PARTITION OF events DEFAULT; INSERT INTO events VALUES (1, 1)");
  fleet.ok(Replayed::until("verify"));
  fleet["main"].run(
      "ALTER TABLE events DETACH PARTITION early; INSERT INTO early VALUES (1, 2);"
      "ALTER TABLE events ATTACH PARTITION early DEFAULT");
  finish_by_repair(fleet, "events");
}

TEST_CASE("a migration in mid-move stops it until the shards agree", "[C10][A4]") {
  const Replayed fleet(items_schema);
  const std::string point = GENERATE("backfill-chunk", "verify-round");
  fleet.kill_at(point, Replayed::until("hold"));
  const std::string migration =
      "ALTER TABLE items ADD colour text DEFAULT 'red', DROP body;"
      "CREATE TABLE tags (id serial PRIMARY KEY, tenant_id int NOT NULL)";
  fleet.write("UPDATE items SET n = 1 WHERE id < 100");
  fleet["main"].run(migration);
  fleet.write(
      "UPDATE items SET colour = 'blue' WHERE id % 3 = 0; INSERT INTO tags VALUES (DEFAULT, 1)");

  const Outcome stopped = fleet.expect_problem(1, "schema-differences", Replayed::until("hold"));
  CHECK(stopped.output_contains("colour"));
  CHECK(stopped.output_contains("tags"));
  CHECK(fleet.json({"route", "1"}).at("write") == "main");
  CHECK(fleet.expect_problem(1, "schema-differences", {"status", "--check"})
            .output_contains("colour"));

  fleet["s1"].run(migration);
  CHECK(fleet.expect_problem(1, "fences", Replayed::until("hold")).output_contains("install"));
  fleet.ok({"install"});
  finish_by_repair(fleet);
  fleet.require_copy("tags");
}

TEST_CASE("a migration during the hold leaves the rollback and the cleanup open", "[C10]") {
  const Replayed fleet(items_schema);
  fleet.ok(Replayed::until("hold"));
  run_on_both_shards(fleet,
                     "ALTER TABLE items ADD colour text; CREATE TABLE tags (id serial PRIMARY KEY, "
                     "tenant_id int NOT NULL)");
  fleet.ok({"install"});
  fleet["s1"].app().run(
      "UPDATE items SET colour = 'blue' WHERE pgreshard.owns(tenant_id::text);"
      "INSERT INTO tags VALUES (DEFAULT, 1)");
  CHECK(fleet["main"].app().sqlstate("INSERT INTO tags VALUES (DEFAULT, 1)") == "RS001");
  fleet.ok({"rollback", "1"});
  fleet.require_copy("items");
  fleet.require_copy("tags");
  fleet.ok({"cleanup", "--now"});
  CHECK(fleet["s1"].count("items") + fleet["s1"].count("tags") == 0);
}

TEST_CASE("a column is added, filled and made NOT NULL as the manual says", "[C10]") {
  const Replayed fleet(items_schema);
  const bool in_hold = GENERATE(false, true);
  CAPTURE(in_hold);
  fleet.ok(Replayed::until(in_hold ? "hold" : "verify"));
  const auto migrate = [&](const std::string& sql) {
    run_on_both_shards(fleet, sql);
    fleet.ok({"install"});
    fleet.ok({"resume"});
  };

  migrate("ALTER TABLE items ADD colour text");
  run_on_both_shards(fleet,
                     "UPDATE items SET colour = 'red' WHERE pgreshard.owns(tenant_id::text)");
  fleet.ok({"verify", "1", "--repair"});
  migrate("ALTER TABLE items ALTER colour SET NOT NULL");

  fleet.ok({"cutover", "1"});
  fleet.require_copy("items");
  fleet.ok({"cleanup", "--now"});
  CHECK(fleet["s1"].count("items", "colour = 'red'") == 3000);
}

TEST_CASE("a move that follows stops at a migration, and says why", "[C10]") {
  const Replayed fleet(items_schema);
  fleet.catch_up();
  Process follower = fleet.start({"move", "1", "--to", "s1", "--until", "replay", "--follow"});
  fleet.write("UPDATE items SET n = 1 WHERE id = 2");
  REQUIRE(wait_until([&] { return fleet["s1"].count("items", "n = 1") == 1; }));

  fleet["main"].run("ALTER TABLE items RENAME n TO amount");
  fleet.write("UPDATE items SET amount = 2 WHERE id = 2");
  const Outcome stopped = follower.wait();
  CHECK(stopped.code == 1);
  CHECK(stopped.output_contains("column amount"));

  fleet["s1"].run("ALTER TABLE items RENAME n TO amount");
  fleet.ok({"install"});
  fleet.ok({"resume"});
  fleet.require_copy("items");
}

TEST_CASE("a stream that has missed changes is noticed, and the copy repaired", "[C12]") {
  const Replayed fleet(items_schema);
  fleet.ok(Replayed::until("verify"));
  Client admin = fleet["main"].admin();
  REQUIRE(wait_until([&] {
    return admin.number(
               "SELECT count(*) FROM pg_replication_slots WHERE active AND "
               "database = current_database()") == 0;
  }));
  const std::string name = admin.value("SELECT min(pubname::text) FROM pg_publication");
  const std::string missed =
      "UPDATE items SET code = 'spare' WHERE id = 2; UPDATE items SET code = 'c2' WHERE id = 5998;"
      "UPDATE items SET code = 'c5998' WHERE id = 2; DELETE FROM items WHERE id = 4;"
      "INSERT INTO items VALUES (7000, 1)";
  SECTION("the slot is dropped") {
    admin.run(fmt::format("SELECT pg_drop_replication_slot('{}')", name));
    fleet.write(missed);
  }
  SECTION("the slot is made again") {
    admin.run(fmt::format("SELECT pg_drop_replication_slot('{}')", name));
    fleet.write(missed);
    admin.run(fmt::format("SELECT pg_create_logical_replication_slot('{}', 'pgoutput')", name));
  }
  SECTION("somebody else reads the slot") {
    fleet.write(missed);
    admin.run(fmt::format("SELECT pg_replication_slot_advance('{}', pg_current_wal_lsn())", name));
  }
  SECTION("the publication loses a table for a while") {
    fleet["main"].run(fmt::format("ALTER PUBLICATION {} DROP TABLE items", name));
    fleet.write(missed);
    fleet["main"].run(fmt::format("ALTER PUBLICATION {} ADD TABLE items", name));
  }
  SECTION("the publication is dropped, and the repair is killed") {
    fleet["main"].run("DROP PUBLICATION " + name);
    fleet.write(missed);
    fleet.kill_at("repair-compared", Replayed::until("hold"));
    fleet.write("UPDATE items SET n = 1 WHERE id < 100");
  }
  finish_by_repair(fleet);
}

TEST_CASE("a slot that the server has invalidated is replaced", "[C12]") {
  Server server("max_slot_wal_keep_size = 0\nwal_keep_size = 0\n");
  const Replayed fleet(FleetPlan{
      .schema = items_schema, .config = replay_config, .shards = {{"main", "", &server}, {"s1"}}});
  fleet.catch_up();
  REQUIRE(wait_until([&] {
    fleet.write("UPDATE items SET n = n + 1 WHERE id = 2");
    server.admin().run("SELECT pg_switch_wal(); CHECKPOINT");
    return server.admin().value("SELECT wal_status FROM pg_replication_slots") == "lost";
  }));
  finish_by_repair(fleet);
}

TEST_CASE("a slot that holds back more than max_retained_wal is dropped", "[C12]") {
  Replayed fleet(items_schema);
  fleet.catch_up();
  fleet.configure(
      "tenant: {column: tenant_id}\naccept: {unique_per_shard: all}\n"
      "move: {max_retained_wal: 20MB}\n");
  fleet.write(
      "UPDATE items SET n = 1; SELECT pg_logical_emit_message(true, 'x', repeat('x', 30000000))");
  CHECK(fleet.ok(Replayed::until("replay")).has_event("slot.wal-limit"));
  fleet.require_copy("items");
}

TEST_CASE("a source that fails over has no slot, and the copy is repaired", "[C12]") {
  Server primary;
  Replayed fleet(FleetPlan{
      .schema = items_schema, .config = replay_config, .shards = {{"main", "", &primary}, {"s1"}}});
  fleet.catch_up();
  fleet.write("UPDATE items SET n = 1 WHERE id < 50");
  const std::unique_ptr<Server> standby = primary.standby();
  standby->promote();

  const std::string url = standby->url(fleet["main"].name(), owner_role);
  write_file(fleet.directory() / "pgreshard.yaml",
             fmt::format("shards: {{main: {{url: \"{}\"}}, s1: {{url: \"{}\"}}}}\n{}", url,
                         fleet["s1"].url(), replay_config));
  CHECK(fleet.ok(Replayed::until("hold")).has_event("repair"));
  const std::string rows = "SELECT id, n FROM items WHERE tenant_id = 1 ORDER BY id";
  CHECK(fleet["s1"].rows(rows) == Client(url).rows(rows));
  CHECK(fleet["s1"].count("items", "n = 1") == 24);
}

}  // namespace pgreshard::test
