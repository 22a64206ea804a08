#include "tests/replay/replayed.hpp"

namespace pgreshard::test {

TEST_CASE("a TOAST value that an update leaves out is kept", "[C1]") {
  const Replayed fleet(items_schema + fmt::format("UPDATE items SET body = {} WHERE id < 20",
                                                  make_toasted_value(1)));
  fleet.catch_up();
  fleet.replay("UPDATE items SET n = 1 WHERE id = 2", "items");
  fleet.replay(fmt::format("INSERT INTO items VALUES (7000, 1, 'new', 0, {});"
                           "UPDATE items SET n = 2 WHERE id = 7000;"
                           "UPDATE items SET id = 7002 WHERE id = 7000",
                           make_toasted_value(2)),
               "items");
  fleet.replay("UPDATE items SET id = 7004 WHERE id = 4; UPDATE items SET n = 3 WHERE id = 7004",
               "items");
  fleet.replay("UPDATE items SET code = 'renamed' WHERE id = 6", "items");
  // The value changes while the row is another tenant's.
  fleet.replay(fmt::format("UPDATE items SET tenant_id = 2 WHERE id = 8;"
                           "UPDATE items SET body = {} WHERE id = 8;"
                           "UPDATE items SET tenant_id = 1 WHERE id IN (8, 9)",
                           make_toasted_value(3)),
               "items");
}

TEST_CASE("a key changes between a copied range and one that is not", "[C2]") {
  const Replayed fleet(FleetPlan{
      .schema = items_schema + fmt::format("UPDATE items SET body = {} WHERE id IN (2, 5998);"
                                           "ANALYZE items",
                                           make_toasted_value(1)),
      .config = "tenant: {column: tenant_id}\naccept: {unique_per_shard: all}\n"
                "move: {chunk_size: 64kB, lanes: 1}\n"});
  fleet.kill_at("backfill-chunk", Replayed::until("replay"));
  REQUIRE(fleet["s1"].count("items", "id = 2") == 1);
  REQUIRE(fleet["s1"].count("items", "id = 5998") == 0);
  fleet.replay(
      "UPDATE items SET id = 9000 WHERE id = 2; UPDATE items SET id = -2 WHERE id = 5998;"
      "UPDATE items SET id = 9002 WHERE id = 4; UPDATE items SET id = 4 WHERE id = 9002;"
      "UPDATE items SET id = -4 WHERE id = 5996; UPDATE items SET id = 5996 WHERE id = -4",
      "items");
}

TEST_CASE("a row passes to or from the moving tenant with all that it owns", "[C3]") {
  const Replayed fleet(
      "CREATE TABLE projects (id int PRIMARY KEY, tenant_id int NOT NULL, name text);"
      "CREATE TABLE lists (id int PRIMARY KEY, project_id int NOT NULL REFERENCES projects);"
      "CREATE TABLE cards (id int PRIMARY KEY, list_id int NOT NULL REFERENCES lists "
      "  ON DELETE CASCADE, title text);"
      "CREATE INDEX ON projects (tenant_id); CREATE INDEX ON lists (project_id);"
      "CREATE INDEX ON cards (list_id);"
      "INSERT INTO projects SELECT g, 1 + g % 2 FROM generate_series(1, 10) g;"
      "INSERT INTO lists SELECT g, 1 + g % 10 FROM generate_series(1, 40) g;"
      "INSERT INTO cards SELECT g, 1 + g % 40 FROM generate_series(1, 400) g;",
      "tables: {lists: {via: projects}, cards: {via: lists}}\n");
  fleet.catch_up();
  const std::string lists = "project_id IN (SELECT id FROM projects WHERE tenant_id = 1)";
  for (const char* change : {"UPDATE projects SET tenant_id = 1 WHERE id = 1",
                             "UPDATE projects SET tenant_id = 2 WHERE id = 2",
                             "UPDATE lists SET project_id = 4 WHERE project_id = 3",
                             "UPDATE lists SET project_id = 5 WHERE project_id = 6; DELETE FROM "
                             "lists WHERE project_id = 8",
                             "UPDATE cards SET list_id = 1 + (list_id * 7) % 5 WHERE id % 3 = 0",
                             // More keys than stay in memory.
                             "INSERT INTO cards SELECT g, 6 FROM generate_series(1000, 140000) g;"
                             "UPDATE projects SET tenant_id = 3 - tenant_id",
                             "UPDATE projects SET tenant_id = 3 - tenant_id"}) {
    fleet.replay(change, "projects");
    fleet.require_copy("lists", lists);
    fleet.require_copy("cards", "list_id IN (SELECT id FROM lists WHERE " + lists + ")");
  }
}

TEST_CASE("an ordinary update of a parent leaves the rows that it owns alone", "[C3]") {
  const Replayed fleet(
      "CREATE TABLE projects (id serial PRIMARY KEY, tenant_id int NOT NULL, name text);"
      "CREATE TABLE lists (id serial PRIMARY KEY, project_id int NOT NULL REFERENCES projects);"
      "INSERT INTO projects (tenant_id) VALUES (1); INSERT INTO lists (project_id) VALUES (1)",
      "tables: {lists: {via: projects}}\n");
  fleet.catch_up();
  const std::string version = fleet["s1"].value("SELECT xmin FROM lists");
  fleet.replay("UPDATE projects SET name = 'renamed'", "projects");
  CHECK(fleet["s1"].value("SELECT xmin FROM lists") == version);
}

TEST_CASE("unique values are swapped, freed and taken again", "[C4]") {
  const Replayed fleet(
      std::string(items_schema) +
      "CREATE UNIQUE INDEX ON items (tenant_id, lower(body)) WHERE n > 0;"
      "UPDATE items SET body = 'same' WHERE id IN (10, 12); UPDATE items SET n = 1 WHERE id = 12;"
      "CREATE TABLE stays (tenant_id int, id int, nights int4range, PRIMARY KEY (tenant_id, id),"
      "  EXCLUDE USING gist (nights WITH &&));"
      "INSERT INTO stays VALUES (1, 1, '[1,5)'), (1, 2, '[5,9)')");
  fleet.catch_up();
  fleet.replay(
      "UPDATE items SET code = 'spare' WHERE id = 2; UPDATE items SET code = 'c2' WHERE id = 4;"
      "UPDATE items SET code = 'c4' WHERE id = 2",
      "items");
  fleet.replay(
      "UPDATE items SET n = 5 WHERE id = 8; DELETE FROM items WHERE id = 6;"
      "UPDATE items SET code = 'c6' WHERE id = 8; INSERT INTO items VALUES (6, 1, 'c8')",
      "items");
  fleet.replay(
      "UPDATE items SET n = 0 WHERE id = 10; UPDATE items SET n = 0 WHERE id = 12;"
      "UPDATE items SET n = 1 WHERE id = 10",
      "items");
  fleet.replay(
      "UPDATE stays SET nights = '[20,30)' WHERE id = 1;"
      "UPDATE stays SET nights = '[1,6)' WHERE id = 2;"
      "UPDATE stays SET nights = '[6,9)' WHERE id = 1",
      "stays");
}

TEST_CASE("a unique value passes between rows within a transaction larger than a batch",
          "[C4][C9]") {
  const Replayed fleet(items_schema);
  fleet.catch_up();
  fleet.replay(
      "UPDATE items SET code = 'spare' WHERE id = 2;"
      "INSERT INTO items SELECT g, 1, NULL, 0, repeat('x', 1900) FROM generate_series(7000, 24000) "
      "g;"
      "UPDATE items SET code = 'c2' WHERE id = 4; DELETE FROM items WHERE id > 7000",
      "items");
}

TEST_CASE("text keys that sort differently on the two servers land in the right ranges", "[C5]") {
  const Replayed fleet(FleetPlan{
      .schema =
          "CREATE TABLE words (tenant_id int, word text, n int, PRIMARY KEY (tenant_id, word));"
          "INSERT INTO words SELECT 1, CASE g % 2 WHEN 0 THEN upper(md5(g::text)) "
          "  ELSE md5(g::text) END, 0 FROM generate_series(1, 6000) g; ANALYZE words",
      .config = "tenant: {column: tenant_id}\nmove: {chunk_size: 64kB, lanes: 1}\n"
                "accept: {differences: [locale]}\n",
      .shards = {{"main", "LOCALE_PROVIDER icu ICU_LOCALE 'en'"}, {"s1", "LOCALE 'C'"}}});
  fleet.kill_at("backfill-chunk", Replayed::until("replay"), 5);
  REQUIRE(fleet["s1"].count("words") < 6000);
  fleet.replay(
      "UPDATE words SET n = 1; DELETE FROM words WHERE word ILIKE '_a%';"
      "INSERT INTO words SELECT 1, 'F' || word, 2 FROM words",
      "words");
  fleet.ok(Replayed::until("verify"));
}

TEST_CASE("a deletion or an update spares another tenant's row with the same key", "[A14]") {
  const Replayed fleet(std::string(items_schema) + "INSERT INTO items VALUES (7001, 3, 'third')");
  fleet.ok({"move", "3", "--to", "s1"});
  // Row 3 differs from the source's in its tenant alone.
  fleet["s1"].app().run("INSERT INTO items VALUES (1, 3, 'one'), (3, 3, 'c3')");
  fleet.catch_up();
  fleet.write("DELETE FROM items WHERE id = 1; UPDATE items SET n = 9 WHERE id = 3");
  fleet.catch_up();
  CHECK(fleet["s1"].count("items", "tenant_id = 3 AND n = 0") == 3);

  fleet.write("UPDATE items SET tenant_id = 1 WHERE id = 3");
  CHECK(fleet.expect_problem(1, "conflict", Replayed::until("replay"))
            .output_contains("(code)=(c3)"));
  fleet.ok({"abort", "1"});
  CHECK(fleet["s1"].count("items") == 3);
}

TEST_CASE("rows that one move writes or deletes do not disturb another", "[C16]") {
  const Replayed fleet(
      FleetPlan{.schema = std::string(items_schema) + "INSERT INTO items VALUES (7001, 3, 'third')",
                .config = replay_config});
  fleet.ok({"move", "2", "3", "--to", "s1"});
  fleet.catch_up();
  fleet.ok({"cleanup", "--now"});
  fleet.ok({"move", "3", "--to", "main", "--until", "replay"});
  fleet.write("UPDATE items SET n = 1 WHERE tenant_id = 1");
  fleet["s1"].app().run("UPDATE items SET n = 3 WHERE tenant_id = 3");
  fleet.catch_up();
  fleet.ok({"cutover", "3"});
  fleet.ok({"cleanup", "--now"});
  fleet.catch_up();
  require_same_rows(fleet["main"], fleet["s1"], {"items"}, "tenant_id = 1");
  CHECK(fleet["s1"].count("items", "tenant_id = 2") == 3000);
  CHECK(fleet["main"].count("items", "tenant_id = 3 AND n = 3") == 1);
}

TEST_CASE("a backlog on several workers resumes between their commits") {
  const Replayed fleet(std::string(items_schema) +
                       "CREATE TABLE log (tenant_id int NOT NULL, n int, what json);"
                       "ALTER TABLE log REPLICA IDENTITY FULL; INSERT INTO log VALUES (1, 0)");
  fleet.catch_up();
  fleet.write(
      "INSERT INTO items SELECT g, 1 FROM generate_series(7000, 27000) g;"
      "INSERT INTO log SELECT 1, g % 7, '{}' FROM generate_series(1, 9000) g;"
      "DELETE FROM log WHERE n = 3");
  fleet.kill_at("replay-worker-stored", Replayed::until("replay"));
  REQUIRE(fleet["s1"].count("log") > 1);
  REQUIRE(fleet["s1"].count("items") == 3000);
  fleet.catch_up();
  fleet.require_copy("items");
  fleet.require_copy("log");
}

TEST_CASE("a kill on either side of a batch's commit neither repeats it nor needs a repair") {
  const Replayed fleet(
      "CREATE TABLE log (tenant_id int NOT NULL, n int);"
      "ALTER TABLE log REPLICA IDENTITY FULL; INSERT INTO log VALUES (1, 0)");
  fleet.catch_up();
  for (const char* point : {"replay-applied", "replay-stored"}) {
    CAPTURE(point);
    fleet.write("INSERT INTO log VALUES (1, 1)");
    fleet.kill_at(point, Replayed::until("replay"));
    fleet.catch_up();
    fleet.require_copy("log");
  }
}

}  // namespace pgreshard::test
