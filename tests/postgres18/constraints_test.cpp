#include "tests/check/findings.hpp"
#include "tests/check/remedies.hpp"
#include "tests/schemas/trial.hpp"

namespace pgreshard::test {
namespace {

const std::string people_schema = R"(
  CREATE TABLE people (tenant_id int, id int, email text, born date, name text,
                       PRIMARY KEY (tenant_id, id));
  INSERT INTO people VALUES (1, 1, NULL, NULL, 'old'), (1, 2, 'a', '2000-01-01', 'new'),
                            (2, 1, 'b', '2000-01-01', 'other');)";
const std::string require_email =
    "ALTER TABLE people ADD CONSTRAINT has_email NOT NULL email NOT VALID;";

}  // namespace

TEST_CASE("a changed row is found despite a NULL under NOT NULL NOT VALID", "[F13]") {
  const std::string column = GENERATE("email", "born");
  const Fleet fleet({.schema = people_schema});
  begin_move(fleet);
  fleet["s1"].run(
      "SET session_replication_role = replica;"
      "UPDATE people SET name = 'damaged' WHERE id = 1");
  for (const std::string shard : {"main", "s1"}) {
    fleet[shard].run(fmt::format("ALTER TABLE people ADD NOT NULL {} NOT VALID", column));
  }

  CHECK(fleet.expect(1, {"verify", "1"}).output_contains("changed in name"));
}

TEST_CASE("a seal covers a row whose key has become NULL", "[F13]") {
  const Fleet fleet({.schema = R"(
    CREATE TABLE notes (tenant_id int NOT NULL, id int, body text, UNIQUE (tenant_id, id));
    ALTER TABLE notes REPLICA IDENTITY FULL;
    INSERT INTO notes VALUES (1, NULL, 'a'), (1, 1, 'b'))"});
  begin_move(fleet);
  for (const std::string shard : {"main", "s1"}) {
    fleet[shard].run("ALTER TABLE notes ADD CONSTRAINT has_id NOT NULL id NOT VALID");
  }
  fleet.ok({"move", "1", "--to", "s1"});
  require_same_rows(fleet["main"], fleet["s1"], {"notes"});
  fleet["main"].run(R"(
    SET session_replication_role = replica;
    ALTER TABLE notes DROP CONSTRAINT has_id;
    UPDATE notes SET body = 'late' WHERE id IS NULL;
    ALTER TABLE notes ADD CONSTRAINT has_id NOT NULL id NOT VALID)");

  fleet.expect(1, {"cleanup", "--now"});
  CHECK(fleet["main"].count("notes") == 2);
}

TEST_CASE("rows under NOT NULL NOT VALID move after the printed remedy", "[F13]") {
  const Fleet fleet({.schema = people_schema + R"(
    ALTER TABLE people ADD CONSTRAINT has_name NOT NULL name NO INHERIT)"});
  const Arguments move{"move", "1", "--to", "s1"};
  SECTION("of check") {
    fleet["main"].run(require_email);
    apply_printed_remedies(fleet, fleet.expect_error(1, "row-constraints.violated", {"check"}));
    fleet.ok({"install"});
  }
  SECTION("of the backfill") {
    fleet.ok({"install"});
    fleet.kill_at("slot-created", move);
    fleet["main"].run(require_email);
    fleet["s1"].run(require_email + "ALTER TABLE people VALIDATE CONSTRAINT has_email");
    apply_printed_remedies(fleet, fleet.expect_error(1, "row-constraints.violated", move));
  }

  require_moves(fleet, {{"people"}});
  CHECK(fleet["s1"].app().sqlstate("INSERT INTO people VALUES (1, 3, NULL, NULL, '')") == "23514");
}

TEST_CASE("NOT NULL NOT VALID makes no key, and no path certain", "[F13]") {
  const Fleet fleet({.schema = R"(
    CREATE TABLE orders (tenant_id int NOT NULL, id int PRIMARY KEY);
    CREATE TABLE links (id int PRIMARY KEY, a int REFERENCES orders, b int REFERENCES orders);
    CREATE TABLE tags (tenant_id int NOT NULL, name text, UNIQUE (tenant_id, name));
    INSERT INTO orders VALUES (1, 1), (2, 2);
    INSERT INTO links VALUES (1, 1, NULL), (2, NULL, 1), (3, 2, 2);
    INSERT INTO tags VALUES (2, NULL), (2, NULL);
    ALTER TABLE links ADD NOT NULL a NOT VALID;
    ALTER TABLE tags ADD NOT NULL name NOT VALID)",
                     .config = by_tenant_id + "tables: {links: {via: orders}}\n"
                                              "accept: {unique_per_shard: all}"});
  CHECK_THAT(CheckReport(fleet).found("replica-identity"),
             Catch::Contains("ALTER TABLE tags REPLICA IDENTITY FULL"));
  fleet["main"].run("ALTER TABLE tags REPLICA IDENTITY FULL");
  fleet.ok({"install"});

  // Link 2 belongs to tenant 1 only through b.
  apply_printed_remedies(
      fleet, fleet.expect_error(1, "row-constraints.violated", {"move", "1", "--to", "s1"}));
  require_moves(fleet, {{"orders"}, {"links", "id < 3"}});
}

TEST_CASE("a constraint that is NOT ENFORCED proves and forbids nothing", "[allow-list]") {
  const Fleet fleet({.schema = R"(
    CREATE TABLE plans (id int PRIMARY KEY);
    CREATE TABLE orders (tenant_id int NOT NULL, id int PRIMARY KEY, plan_id int,
      FOREIGN KEY (plan_id) REFERENCES plans NOT ENFORCED, CHECK (id > 5) NOT ENFORCED);
    CREATE TABLE lines (id int PRIMARY KEY, order_id int NOT NULL,
      CONSTRAINT parent FOREIGN KEY (order_id) REFERENCES orders);
    INSERT INTO plans VALUES (1);
    INSERT INTO orders VALUES (1, 1, 1), (1, 3, 99), (2, 2, NULL);
    INSERT INTO lines VALUES (1, 1), (2, 2))",
                     .config = by_tenant_id + "tables: {lines: {via: orders}, plans: reference}\n"
                                              "accept: {unique_per_shard: all}"});
  fleet.ok({"check"});
  fleet.ok({"install"});
  const std::string stop_enforcing = "ALTER TABLE lines ALTER CONSTRAINT parent NOT ENFORCED;";
  Process move = fleet.freeze_at("verify-round", {"move", "1", "--to", "s1", "--json"});
  fleet["main"].run(stop_enforcing + "INSERT INTO lines VALUES (3, 99)");
  move.thaw();
  REQUIRE(move.wait().get_error_codes().contains("schema-differences"));

  fleet["s1"].run(stop_enforcing);
  require_moves(fleet, {{"orders"}, {"lines", "id = 1"}});
  CHECK(fleet["main"].app().sqlstate("INSERT INTO lines VALUES (4, 1)") == "RS001");
  const Process worker = fleet.start_worker();
  fleet["main"].app().run("DELETE FROM plans");
  fleet.ok({"move", "2", "--to", "s1"});
  CHECK(fleet["s1"].count("plans") == 0);
  fleet.ok({"verify"});
}

TEST_CASE("a virtual generated column is never evaluated", "[allow-list]") {
  Fleet fleet({.schema = R"(
    CREATE TABLE items (tenant_id int, id int, divisor int,
      ratio int GENERATED ALWAYS AS (100 / divisor) VIRTUAL,
      twice int GENERATED ALWAYS AS (divisor * 2) STORED, note text, PRIMARY KEY (tenant_id, id));
    CREATE TABLE parts (tenant_ref int, item_id int, is_used bool GENERATED ALWAYS AS (item_id > 0),
                        PRIMARY KEY (tenant_ref, item_id), FOREIGN KEY (tenant_ref, item_id) REFERENCES items);
    INSERT INTO items (tenant_id, id, divisor) VALUES (1, 1, 0), (1, 2, 5), (2, 1, 0);
    INSERT INTO parts VALUES (1, 1))",
               .config = by_tenant_id + "tables: {parts: {via: {table: items, where: is_used}}}"});
  // The fence would read it as NULL.
  fleet.expect_error(1, "ownership-rules", {"check"});
  fleet.configure(by_tenant_id + "tables: {parts: {via: {table: items, where: item_id > 0}}}");
  fleet.ok({"check"});
  begin_move(fleet);
  fleet["main"].app().run("UPDATE items SET note = 'new'");

  fleet.ok({"move", "1", "--to", "s1"});
  fleet.ok({"cleanup", "--now"});
  CHECK(fleet["s1"].rows("SELECT id, twice, note FROM items ORDER BY id") ==
        Rows{{"1", "0", "new"}, {"2", "10", "new"}});
  CHECK(fleet["s1"].number("SELECT ratio FROM items WHERE id = 2") == 20);
  CHECK(fleet["s1"].count("parts") == 1);
  CHECK(fleet["main"].count("items") == 1);
}

// With `--second-postgres`, s1 is of that release.
TEST_CASE("a shard may spell PostgreSQL 18's features as an older release must", "[allow-list]") {
  const Fleet fleet({.schema = R"(
    CREATE TABLE items (tenant_id int, id int CONSTRAINT named NOT NULL, "Size" int, parent_id int,
      twice int GENERATED ALWAYS AS (id * 2) VIRTUAL, PRIMARY KEY (tenant_id, id),
      CHECK (id > 5) NOT ENFORCED, FOREIGN KEY (tenant_id, parent_id) REFERENCES items NOT ENFORCED);
    ALTER TABLE items ADD NOT NULL "Size" NOT VALID;
    INSERT INTO items VALUES (1, 1, 1, 9), (2, 1, 1, 9))"});
  const bool is_older = fleet["s1"].number("SHOW server_version_num") < 180000;
  CHECK(CheckReport(fleet).found("catalog-features").contains("column twice") == is_older);

  fleet["s1"].run(R"(
    CREATE TABLE items (tenant_id int, id int, "Size" int CHECK ("Size" IS NOT NULL), parent_id int,
      twice int GENERATED ALWAYS AS (id * 2) STORED, PRIMARY KEY (tenant_id, id)))");
  fleet.ok({"check"});
  fleet.ok({"install"});
  require_moves(fleet, {{"items"}});
  fleet.ok({"move", "1", "--to", "main"});
  require_same_rows(fleet["main"], fleet["s1"], {"items"}, "tenant_id = 1");
}

}  // namespace pgreshard::test
