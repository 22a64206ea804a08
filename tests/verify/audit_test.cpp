#include "tests/verify/shop.hpp"

namespace pgreshard::test {

using Catch::Contains;

TEST_CASE("a sound fleet passes the audit at every stage of a move") {
  const Shop shop;
  CHECK(shop.verify(0).at("compared").size() == 11);
  CHECK(shop.ok({"verify", "01"}).output_contains("for tenant 1"));
  CHECK(shop.expect_problem(0, "routes.unrecorded", {"verify", "77"}).output_contains("tenant 77"));
  shop.expect(2, {"verify", "one"});
  for (const std::string stage : {"replay", "hold"}) {
    shop.move_until(stage);
    shop.ok({"verify"});
  }
  // The old copy still has the address that its tenant has since given up.
  shop["s1"].app().run("UPDATE users SET email = '2@example.com'");
  shop["main"].app().run("UPDATE users SET email = 'new@example.com' WHERE tenant_id = 2");
  shop.ok({"verify"});
  shop.ok({"cleanup", "--now", "1"});
  CHECK(shop.verify(0).at("problems").empty());
}

TEST_CASE("the audit copes with awkward names, text tenants and partitions", "[A1][A3][A8][A11]") {
  const Fleet fleet({.schema = R"(
    CREATE SCHEMA "My {0}";
    CREATE TABLE "My {0}"."Order" (id serial PRIMARY KEY, "Org" text COLLATE "C" NOT NULL, t text)
      PARTITION BY HASH (id);
    CREATE TABLE "My {0}".all_orders PARTITION OF "My {0}"."Order" FOR VALUES WITH (MODULUS 1, REMAINDER 0);
    CREATE TABLE remarks (id serial PRIMARY KEY, owner int, state text, tenant text,
                          reply_to int REFERENCES remarks);
    CREATE UNIQUE INDEX one_tag ON remarks (lower(tenant)) WHERE state = 'order';
    INSERT INTO "My {0}"."Order" ("Org") VALUES ('o''neil, "é"'), ('other');
    INSERT INTO remarks (owner, state, tenant) VALUES (1, 'order', 'a'), (2, 'order', 'b'))",
                     .config = R"(
tenant: {column: '"Org"'}
tables:
  remarks: {via: [{table: '"My {0}"."Order"', join: {owner: id}, where: "state = 'order'"}]}
accept: {unique_per_shard: all}
)"});
  const std::string tenant = "o'neil, \"é\"";
  fleet.ok({"install"});
  fleet.ok({"move", tenant, "--to", "s1"});
  fleet.ok({"verify"});
  fleet.ok({"verify", tenant});

  fleet["s1"].run("UPDATE remarks SET tenant = 'c'");
  tamper(fleet["main"], "UPDATE remarks SET tenant = 'C' WHERE id = 2");
  CHECK(fleet.expect_problem(1, "unique-values", {"verify"}).output_contains("one_tag"));
}

TEST_CASE("the audit finds a guard that contradicts the route") {
  const Shop shop;
  shop.move_until("hold");
  shop.ok({"cleanup", "--now", "1"});
  shop["main"].run("UPDATE pgreshard.guards SET state = 'open' WHERE tenant = '1'");
  CHECK_THAT(shop.require_audit_errors("routes"),
             Contains("tenant 1: is routed to s1, but main accepts"));
  shop.expect(1, {"verify", "1"});
  shop.ok({"verify", "2"});
}

TEST_CASE("the audit finds rows on a shard that does not own them") {
  const Shop shop;
  shop.move_until("hold");
  shop.ok({"cleanup", "--now", "1"});
  tamper(shop["s1"], "INSERT INTO coupons VALUES (2, 'a'), (2, 'b')");
  tamper(shop["main"], "INSERT INTO visits VALUES (1, 'late'), (77, 'new tenant')");
  CHECK_THAT(shop.require_audit_errors("stray-rows"),
             Contains("tenant 2 on s1") && Contains("2 in coupons") &&
                 Contains("tenant 1 on main") && !Contains("77"));
  shop.expect(1, {"verify", "2"});
  shop.ok({"verify", "3"});
}

TEST_CASE("the audit finds a fence that is off or missing") {
  const Shop shop;
  shop["s1"].run("ALTER TABLE orders DISABLE TRIGGER USER");
  shop.migrate("CREATE TABLE gifts (tenant_id int PRIMARY KEY)");
  CHECK_THAT(shop.require_audit_errors("fences"),
             Contains("orders on s1") && Contains("gifts on main"));
  shop.ok({"install"});
  shop.ok({"verify"});
}

TEST_CASE("the audit finds schemas that have drifted", "[A16][A4]") {
  const Shop shop;
  shop["s1"].run("ALTER TABLE orders ADD gift boolean");
  CHECK_THAT(shop.require_audit_errors("schema-differences"), Contains("gift"));
  shop["s1"].run("ALTER TABLE orders DROP gift; CREATE TABLE unlisted (id int)");
  CHECK(shop.expect_problem(1, "classification", {"verify"}).output_contains("unlisted"));
}

TEST_CASE("the audit finds a reference table that is out of step") {
  const Shop shop;
  shop.move_until("hold");
  shop.ok({"cleanup", "--now", "1"});
  // Tenant 1 still needs France.
  shop["main"].run("UPDATE users SET country = NULL; DELETE FROM countries WHERE code = 'fr'");
  tamper(shop["s1"],
         "UPDATE countries SET name = 'Nippon' WHERE code = 'jp';"
         "INSERT INTO countries VALUES ('xx', 'Nowhere')");
  CHECK_THAT(
      shop.require_audit_errors("reference-tables"),
      Contains("(code)=(jp) changed in name") && Contains("(xx) extra") && !Contains("(fr)"));
}

TEST_CASE("reference rows that a worker keeps in step raise no alarm") {
  const Shop shop;
  Process worker = shop.start({"worker"});
  Process audit = shop.start({"verify"});
  Client home = shop["main"].app();
  REQUIRE(wait_until([&] {
    home.run("UPDATE countries SET name = gen_random_uuid()");
    return !audit.running();
  }));
  const Outcome outcome = audit.wait();
  INFO(outcome);
  CHECK(outcome.code == 0);
}

TEST_CASE("the audit finds dangling foreign keys") {
  const Shop shop;
  tamper(shop["main"], "DELETE FROM orders WHERE id = 12; UPDATE users SET country = NULL");
  CHECK_THAT(shop.require_audit_errors("foreign-keys"),
             Contains("notes_order_id_fkey") && Contains("(id)=(12)") && !Contains("country"));
}

TEST_CASE("an audit that is out of time resumes inside a large table", "[D4]") {
  Shop shop;
  shop["main"].run(
      "INSERT INTO notes (order_id, body) SELECT 1, repeat('x', 900) FROM generate_series(1, 600);"
      "INSERT INTO notes VALUES (9000, 15); ANALYZE notes");
  shop.configure(std::string(shop_config) + "move: {chunk_size: 8kB}");
  int stops = 0;
  for (int runs = 0; runs < 30; ++runs) {
    const Outcome outcome = shop.run({"verify", "--max-time", "0s"});
    stops += outcome.output_contains("for lack of time") ? 1 : 0;
    if (outcome.code == 0) break;
    REQUIRE(outcome.code == 3);
    REQUIRE(runs < 29);
  }
  CHECK(stops >= 2);
  tamper(shop["main"], "DELETE FROM orders WHERE id = 15");
  CHECK_THAT(shop.require_audit_errors("foreign-keys"), Catch::Contains("2 rows"));
}

TEST_CASE("an old copy on a shard hides no dangling row from the audit") {
  const Shop shop;
  shop.move_until("hold");
  tamper(shop["main"], "DELETE FROM orders WHERE id = 15");
  CHECK_THAT(shop.require_audit_errors("foreign-keys"), Catch::Contains("(id)=(15)"));
}

TEST_CASE("the audit finds sequences that are out of step or nearly used up", "[A15]") {
  const Shop shop;
  shop["s1"].run("ALTER SEQUENCE orders_id_seq INCREMENT 1");
  shop["main"].run("SELECT setval('users_id_seq', nextval('users_id_seq') + 32 * 65000000)");
  CHECK_THAT(shop.require_audit_errors("sequences"),
             Contains("orders_id_seq on s1: is not spaced") &&
                 Contains("users_id_seq on main: has used 97%"));
}

TEST_CASE("the audit finds a unique value that is on two shards") {
  const Shop shop;
  shop.move_until("hold");
  shop["s1"].app().run("UPDATE users SET email = '3@example.com'");
  CHECK_THAT(shop.require_audit_errors("unique-values"),
             Contains("users_email_key") && Contains("(3) of tenant 3 on main") &&
                 Contains("(1) of tenant 1 on s1") && !Contains("example.com"));
}

TEST_CASE("the audit finds slots that nobody reads") {
  const Shop shop;
  shop.move_until("replay");
  const std::string slot = shop["main"].value(
      "SELECT slot_name FROM pg_replication_slots WHERE database = current_database()");
  CHECK(shop.expect_problem(0, "slots", {"verify"}).output_contains(slot));

  shop["main"].run(
      fmt::format("SELECT pg_create_logical_replication_slot('{}9', 'pgoutput')", slot));
  CHECK_THAT(shop.require_audit_errors("slots"), Contains(slot + "9 on main"));
  shop.expect_error(1, "slots.orphaned", {"verify"});
}

TEST_CASE("each run leaves its result in the history and in the metrics file") {
  const Shop shop;
  const Arguments verify{"verify", "--metrics-file", "verify.prom", "--max-rate", "100MB/s"};
  const auto metrics = [&] { return read_file(shop.directory() / "verify.prom"); };
  shop.ok(verify);
  CHECK_THAT(metrics(), Contains("pgreshard_verify_result{result=\"clean\"} 1\n"));

  shop["s1"].run("ALTER TABLE orders DISABLE TRIGGER USER");
  shop.expect(1, verify);
  CHECK_THAT(metrics(), Contains("pgreshard_verify_result{result=\"clean\"} 0\n") &&
                            Contains("pgreshard_verify_problems{check=\"fences\"} 1\n") &&
                            Contains("\npgreshard_verify_last_clean_timestamp_seconds "));
  const auto runs = shop.json({"verify", "--history"}).at("runs");
  REQUIRE(runs.size() == 2);
  CHECK(runs.at(0).at("result") == "problems");
  CHECK(shop.ok({"verify", "--history"}).output_contains("clean"));

  write_file(shop.directory() / "pgreshard.yaml",
             fmt::format("shards: {{main: {{url: \"{}\"}}}}\n{}",
                         shop["main"].server().url("no_such_database", owner_role), shop_config));
  shop.expect_error(1, "connection.rejected", verify);
  CHECK_THAT(metrics(), Contains("pgreshard_verify_result{result=\"incomplete\"} 1\n"));
  shop.expect(2, {"verify", "--max-time", "soon"});
}

}  // namespace pgreshard::test
