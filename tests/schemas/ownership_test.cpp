#include "tests/schemas/trial.hpp"

namespace pgreshard::test {

TEST_CASE("a text tenant with quotes and other scripts, under two column names", "[A1]") {
  const std::string tenant =
      GENERATE(as<std::string>{}, R"(O'Brien "&" \Sons, {x})", "東京", "NULL");
  const std::string value = literal(tenant);
  const Fleet fleet({.schema = fmt::format(R"(
    CREATE DOMAIN slug AS varchar(40);
    CREATE TABLE firms (name text PRIMARY KEY);
    CREATE TABLE notes (id serial PRIMARY KEY, firm slug NOT NULL, body text);
    INSERT INTO firms VALUES ({0}), ({0} || ' '), ('other');
    INSERT INTO notes (firm) SELECT name FROM firms)",
                                           value),
                     .config = "tenant: {table: firms}\ntables: {notes: {column: firm}}"});
  begin_move(fleet, tenant);
  fleet["main"].run("INSERT INTO notes (firm) SELECT name FROM firms; UPDATE notes SET body = id");
  require_moves(fleet, {{"firms", "name = " + value}, {"notes", "firm = " + value}}, tenant);
  CHECK(fleet["main"].app().sqlstate("INSERT INTO notes (firm) VALUES (" + value + ")") == "RS001");
}

TEST_CASE("tenant columns of three integer widths, outside the key and unindexed", "[A1][A2]") {
  const Fleet fleet({.schema = R"(
    CREATE TABLE a (id serial PRIMARY KEY, tenant_id smallint, n int);
    CREATE TABLE b (id serial PRIMARY KEY, tenant_id int, n int);
    CREATE TABLE c (id serial PRIMARY KEY, tenant_id bigint, n int);
    INSERT INTO a (tenant_id) SELECT n % 3 FROM generate_series(1, 3000) n;
    INSERT INTO b (tenant_id) SELECT tenant_id FROM a;
    INSERT INTO c (tenant_id) SELECT tenant_id FROM a)",
                     .config = by_tenant_id + "move: {chunk_size: 16kB}"});
  begin_move(fleet, "001");
  fleet["main"].run(R"(
    UPDATE a SET n = id WHERE id % 7 = 0;
    DELETE FROM b WHERE id % 5 = 0;
    UPDATE c SET tenant_id = (tenant_id + 1) % 3 WHERE id % 11 = 0)");
  require_moves(fleet, {{"a"}, {"b"}, {"c"}});
}

TEST_CASE("rows four joins away, polymorphic, or owned by what points at them", "[A3][C3]") {
  const Fleet fleet({.schema = R"(
    CREATE TABLE addresses (id serial PRIMARY KEY, street text);
    CREATE TABLE t0 (id serial PRIMARY KEY, tenant_id int NOT NULL, address int REFERENCES addresses);
    CREATE TABLE t1 (id serial PRIMARY KEY, up int NOT NULL REFERENCES t0);
    CREATE TABLE t2 (id serial PRIMARY KEY, up int NOT NULL);
    CREATE TABLE t3 (id serial PRIMARY KEY, maybe int REFERENCES t2, up int NOT NULL REFERENCES t2);
    CREATE TABLE t4 (id serial PRIMARY KEY, up int NOT NULL REFERENCES t3);
    CREATE TABLE tags (id serial PRIMARY KEY, kind text, target int);
    -- Row n of every table belongs to tenant n % 2, except that t1 is shifted by one.
    INSERT INTO addresses (street) SELECT n FROM generate_series(1, 20) n;
    INSERT INTO t0 (tenant_id, address) SELECT id % 2, id FROM addresses ORDER BY id;
    INSERT INTO t1 (up) SELECT id % 20 + 1 FROM t0 ORDER BY id;
    INSERT INTO t2 (up) SELECT id % 20 + 1 FROM t0 ORDER BY id;
    INSERT INTO t3 (up) SELECT id FROM t2 ORDER BY id;
    INSERT INTO t4 (up) SELECT id FROM t3 ORDER BY id;
    INSERT INTO tags (kind, target) SELECT kind, id FROM t0, unnest('{zero,one,none}'::text[]) kind)",
                     .config = by_tenant_id + R"(
tables:
  addresses: {via: t0}
  t1: {via: t0}
  t2: {via: {table: t1, join: {up: id}}}
  t3: {via: t2}
  t4: {via: t3}
  tags:
    via:
      - {table: t0, join: {target: id}, where: "kind = 'zero'"}
      - {table: t1, join: {target: id}, where: "kind = 'one'"}
    ownerless: kind = 'none')"});
  begin_move(fleet);
  fleet["main"].run(R"(
    UPDATE t0 SET tenant_id = 1 - tenant_id WHERE id IN (3, 4);
    UPDATE t2 SET up = up + 1 WHERE id IN (7, 8);
    UPDATE tags SET kind = 'one' WHERE target IN (11, 12);
    INSERT INTO addresses VALUES (100, 'pointed at later');
    UPDATE t0 SET address = 100 WHERE id = 15;
    INSERT INTO t4 (up) SELECT id FROM t3;
    DELETE FROM t4 WHERE id < 3)");

  const std::string t0 = "(SELECT id FROM t0 WHERE tenant_id = 1)";
  const std::string t1 = "(SELECT id FROM t1 WHERE up IN " + t0 + ")";
  const std::string t2 = "(SELECT id FROM t2 WHERE up IN " + t1 + ")";
  require_moves(
      fleet,
      {{"t0"},
       {"addresses", "id IN (SELECT address FROM t0 WHERE tenant_id = 1)"},
       {"t1", "up IN " + t0},
       {"t2", "up IN " + t1},
       {"t3", "up IN " + t2},
       {"t4", "up IN (SELECT id FROM t3 WHERE up IN " + t2 + ")"},
       {"tags",
        fmt::format("kind = 'zero' AND target IN {} OR kind = 'one' AND target IN {}", t0, t1)}});
}

TEST_CASE("a table that nothing classifies stops install, and a move under way", "[A4]") {
  Fleet fleet({.schema = R"(
    CREATE TABLE notes (tenant_id int PRIMARY KEY);
    CREATE TABLE mystery (id int);
    INSERT INTO notes VALUES (1), (2))"});
  require_refusal(fleet, {"install"}, "classification", {"mystery", "under tables:"});
  fleet["main"].run("DROP TABLE mystery");
  begin_move(fleet);

  const std::string migration =
      "CREATE TABLE pins (id serial PRIMARY KEY, note int REFERENCES notes)";
  fleet["main"].run(migration + "; INSERT INTO pins (note) VALUES (1), (2)");
  CHECK(fleet.expect_problem(1, "classification", {"move", "1", "--to", "s1"})
            .output_contains("pins: "));

  fleet.configure(by_tenant_id + "tables: {pins: {via: notes}}");
  CHECK(fleet.expect_problem(1, "schema-differences", {"install"}).output_contains("pins: "));
  fleet["s1"].run(migration);
  CHECK(fleet.expect(1, {"move", "1", "--to", "s1"}).has_event("rules.file-differs"));
  CHECK(fleet.expect(1, {"check"}).has_problem("fences"));
  fleet.ok({"install"});
  require_moves(fleet, {{"notes"}, {"pins", "note = 1"}});
}

TEST_CASE("a table that appears while the move runs keeps it from cutting over", "[A4]") {
  const InstalledFleet fleet({.schema = "CREATE TABLE notes (tenant_id int PRIMARY KEY);"
                                        "INSERT INTO notes VALUES (1)"});
  Process move = fleet.freeze_at("armed", {"move", "1", "--to", "s1"});
  fleet["main"].run("CREATE TABLE late (tenant_id int PRIMARY KEY); INSERT INTO late VALUES (1)");
  move.thaw();

  const Outcome outcome = move.wait();
  INFO(outcome);
  CHECK(outcome.code == 1);
  CHECK(outcome.has_problem("fences"));
  CHECK(outcome.output_contains("late"));
  CHECK(fleet.json({"route", "1"})["write"] == "main");
}

TEST_CASE("tenants that point at each other move together or not at all", "[A5]") {
  const InstalledFleet fleet({.schema = R"(
    CREATE TABLE posts (id serial PRIMARY KEY, tenant_id int NOT NULL, quotes int REFERENCES posts);
    INSERT INTO posts VALUES (11, 1, NULL), (12, 2, 11), (13, 2, 11), (14, 3, NULL))"});
  for (const char* alone : {"1", "2"}) {
    require_refusal(fleet, {"move", alone, "--to", "s1"}, "tenant-references",
                    {"2 row(s)", "(12) of tenants 2 and 1"});
  }
  const auto rows = read_table_contents(fleet["main"], "posts", "tenant_id < 3");

  fleet.ok({"move", "1", "2", "--to", "s1"});

  require_same(rows, read_table_contents(fleet["s1"], "posts"));
  fleet.ok({"cleanup", "--now"});
  CHECK(fleet["main"].count("posts") == 1);
}

TEST_CASE("a reference to another tenant that is made in mid-move stops the cutover", "[A5]") {
  const Fleet fleet({.schema = R"(
    CREATE TABLE posts (id serial PRIMARY KEY, tenant_id int NOT NULL, quotes int REFERENCES posts);
    INSERT INTO posts VALUES (11, 1, NULL), (12, 2, NULL))"});
  begin_move(fleet);
  fleet["main"].run(GENERATE("UPDATE posts SET quotes = 12 WHERE id = 11",
                             "UPDATE posts SET quotes = 11 WHERE id = 12"));

  CHECK(fleet.expect(1, {"move", "1", "--to", "s1"}).output_contains("posts"));
  CHECK(fleet.json({"route", "1"})["write"] == "main");
}

TEST_CASE("a reference to another tenant that is made at the last moment stops the cutover",
          "[A5]") {
  const Fleet fleet({.schema = R"(
    CREATE TABLE posts (id serial PRIMARY KEY, tenant_id int NOT NULL, quotes int REFERENCES posts);
    CREATE TABLE boards (id serial PRIMARY KEY, tenant_id int NOT NULL);
    CREATE TABLE cards (id serial PRIMARY KEY, board int NOT NULL REFERENCES boards);
    CREATE TABLE pins (tenant_id int NOT NULL, card int REFERENCES cards);
    ALTER TABLE pins REPLICA IDENTITY FULL;
    INSERT INTO posts VALUES (10, 1, NULL), (11, 1, 10), (12, 2, NULL);
    INSERT INTO boards VALUES (1, 1), (2, 2), (3, 1);
    INSERT INTO cards VALUES (1, 1), (2, 2), (3, 3);
    INSERT INTO pins VALUES (1, 1))",
                     .config = by_tenant_id + "tables: {cards: {via: boards}}"});
  const auto [change, refused_table] = GENERATE(table<std::string, std::string>(
      {{"UPDATE posts SET quotes = 12 WHERE id = 11", "posts"},
       {"UPDATE posts SET tenant_id = 2 WHERE id = 10", "posts"},
       {"INSERT INTO pins VALUES (1, 2)", "pins"},
       {"UPDATE boards SET tenant_id = 2 WHERE id = 1", "pins"},
       {"UPDATE boards SET tenant_id = 2 WHERE id = 3; INSERT INTO posts VALUES (13, 1, 11)",
        ""}}));
  CAPTURE(change);
  fleet.ok({"install"});
  Process move = fleet.freeze_at("cutover-prepared", {"move", "1", "--to", "s1"});
  fleet["main"].app().run(change);
  move.thaw();

  const Outcome outcome = move.wait();
  INFO(outcome);
  const bool harmless = refused_table.empty();
  CHECK(outcome.code == (harmless ? 0 : 1));
  CHECK(outcome.has_event("cutover.new-reference") == !harmless);
  CHECK(outcome.has_problem("tenant-references") == !harmless);
  CHECK(outcome.output_contains(refused_table + " on main") == !harmless);
  CHECK(fleet.json({"route", "1"})["write"] == (harmless ? "s1" : "main"));
  fleet[harmless ? "s1" : "main"].app().run("UPDATE posts SET quotes = NULL WHERE id = 11");
}

TEST_CASE("an old copy that another tenant has come to point at is not deleted", "[A5]") {
  const InstalledFleet fleet({.schema = R"(
    CREATE TABLE posts (id serial PRIMARY KEY, tenant_id int NOT NULL, quotes int REFERENCES posts);
    INSERT INTO posts VALUES (11, 1, NULL), (12, 2, NULL))"});
  fleet.ok({"move", "1", "--to", "s1"});
  fleet["main"].run("UPDATE posts SET quotes = 11 WHERE id = 12");

  CHECK(fleet.expect_problem(1, "tenant-references", {"cleanup", "1", "--now"})
            .output_contains("(12) of tenants 2 and 1"));
  CHECK(fleet["main"].count("posts") == 2);

  fleet["main"].run("UPDATE posts SET quotes = NULL WHERE id = 12");
  fleet.ok({"cleanup", "1", "--now"});
}

TEST_CASE("a tenant that does not exist is refused, one with a single row is not", "[E13]") {
  const InstalledFleet fleet({.schema = R"(
    CREATE TABLE tenants (id int PRIMARY KEY);
    CREATE TABLE notes (id serial PRIMARY KEY, tenant_id int);
    INSERT INTO tenants VALUES (1);
    INSERT INTO notes (tenant_id) VALUES (2))",
                              .config = "tenant: {table: tenants, column: tenant_id}"});
  require_refusal(fleet, {"move", "1", "77", "--to", "s1"}, "unknown-tenants",
                  {"tenant 77", "pgreshard place"});
  fleet.ok({"move", "1", "2", "--to", "s1"});
}

TEST_CASE("ownerless and global rows that a tenant points at are copied and kept", "[A6]") {
  const Fleet fleet({.schema = R"(
    CREATE TABLE countries (code text PRIMARY KEY);
    CREATE TABLE users (id serial PRIMARY KEY, country text REFERENCES countries,
                        boss int REFERENCES users);
    CREATE TABLE templates (id serial PRIMARY KEY, tenant_id int, author int REFERENCES users);
    CREATE TABLE pages (id serial PRIMARY KEY, tenant_id int NOT NULL,
                        template int REFERENCES templates, editor int REFERENCES users,
                        country text REFERENCES countries);
    INSERT INTO countries VALUES ('fr');
    INSERT INTO users VALUES (1, 'fr', NULL), (2, 'fr', 1), (3, NULL, NULL), (4, NULL, NULL),
                             (5, NULL, NULL);
    INSERT INTO templates VALUES (1, NULL, NULL), (2, NULL, NULL), (3, NULL, NULL), (4, 1, 2);
    INSERT INTO pages VALUES (1, 1, 1, 3, 'fr'), (2, 2, 3, 5, NULL))",
                     .config = by_tenant_id +
                               "tables: {countries: reference, users: {local: copy_referenced}, "
                               "templates: {column: tenant_id, nulls: reference}}"});
  begin_move(fleet);

  fleet["main"].run(
      "INSERT INTO countries VALUES ('jp'); INSERT INTO pages VALUES (3, 1, 2, 4, 'jp')");
  fleet.ok({"install"});

  require_moves(fleet, {{"pages"}, {"templates", "tenant_id = 1", 3}});

  require_same(read_table_contents(fleet["main"], "users", "id <= 4"),
               read_table_contents(fleet["s1"], "users"));
  CHECK(fleet["main"].count("users") == 5);
  require_same_rows(fleet["main"], fleet["s1"], {"countries"});
  CHECK(fleet["s1"].app().sqlstate("INSERT INTO countries VALUES ('de')") != "");
}

TEST_CASE("cycles, self-references and cascades move and clean up", "[A7]") {
  const Fleet fleet({.schema = R"(
    CREATE TABLE teams (id serial PRIMARY KEY, tenant_id int NOT NULL, leader int NOT NULL);
    CREATE TABLE staff (id serial PRIMARY KEY, team int NOT NULL REFERENCES teams ON DELETE CASCADE,
                        mentor int REFERENCES staff ON DELETE SET NULL);
    ALTER TABLE teams ADD FOREIGN KEY (leader) REFERENCES staff DEFERRABLE INITIALLY DEFERRED;
    INSERT INTO teams SELECT n, n % 2, n FROM generate_series(1, 6) n;
    INSERT INTO staff SELECT n, (n - 1) % 6 + 1, CASE WHEN n <= 18 THEN n + 6 END
    FROM generate_series(1, 24) n)",
                     .config = by_tenant_id + "tables: {staff: {via: teams}}"});
  begin_move(fleet);
  fleet["main"].run(R"(
    DELETE FROM teams WHERE id IN (3, 4);
    DELETE FROM staff WHERE id IN (7, 8);
    INSERT INTO teams VALUES (50, 1, 60);
    INSERT INTO staff VALUES (60, 50, 60))");

  require_moves(fleet,
                {{"teams"}, {"staff", "team IN (SELECT id FROM teams WHERE tenant_id = 1)"}});

  fleet["s1"].app().run("DELETE FROM teams WHERE id = 5");
  CHECK(fleet["s1"].count("staff", "team = 5") == 0);
}

}  // namespace pgreshard::test
