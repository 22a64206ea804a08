#include "tests/fence/scenario.hpp"

namespace pgreshard::test {

TEST_CASE("routine migrations neither break writes nor open the fence") {
  const Shop fleet;
  fleet.ok(move_first());
  // It has planned the fence's queries before the migration.
  Client app = fleet["main"].app();
  for (int call = 0; call < 10; ++call) app.run("UPDATE notes SET body = 'x' WHERE id = 2");

  fleet["main"].run(R"(
    ALTER TABLE notes ALTER order_id TYPE bigint, DROP body, ADD mood text;
    ALTER TABLE orders DROP total, ADD "found" int, ADD tg_op text;
    ALTER TABLE events RENAME tenant_id TO account_id;
    ALTER TABLE events RENAME TO happenings;
    CREATE TABLE later_events PARTITION OF happenings FOR VALUES FROM (200) TO (300);
    DROP TABLE likes)");
  for (const std::string write :
       {"UPDATE notes SET mood = 'x' WHERE id = {}", "INSERT INTO later_events VALUES (200, {})"}) {
    CHECK(app.sqlstate(fmt::format(fmt::runtime(write), 1)) == "RS001");
    CHECK(app.sqlstate(fmt::format(fmt::runtime(write), 2)) == "");
  }
}

TEST_CASE("the fence follows whatever is renamed on a path") {
  const Shop fleet;
  fleet.ok(move_first());
  Client early = fleet["main"].app();
  early.run("BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE countries");
  for (const char* migration :
       {"ALTER TABLE orders RENAME tenant_id TO \"Account id\"",
        "ALTER TABLE orders RENAME TO \"Sale's\"", "ALTER TABLE notes RENAME order_id TO sale_id",
        "ALTER TABLE likes RENAME note_id TO remark_id; ALTER TABLE notes DROP body",
        "CREATE SCHEMA archive; ALTER TABLE notes SET SCHEMA archive"}) {
    INFO(migration);
    fleet["main"].run(migration);
    for (const std::string write :
         {"DELETE FROM likes WHERE id = {}", "INSERT INTO likes VALUES (10, {})"}) {
      CHECK(fleet.attempt("main", fmt::format(fmt::runtime(write), 1)) == "RS001");
      CHECK(fleet.attempt("main", fmt::format(fmt::runtime(write), 2)) == "");
    }
  }
  CHECK(early.sqlstate("INSERT INTO likes VALUES (10, 1)") == "RS001");
}

TEST_CASE(
    "a path that is dropped stops no write, and install repairs a fence that is out of date") {
  Shop fleet;
  fleet.ok(move_first());
  for (const char* shard : {"main", "s1"}) fleet[shard].run("ALTER TABLE orders RENAME TO sales");
  CHECK(fleet["main"].owner().sqlstate(
            "BEGIN; ALTER TABLE notes DROP order_id; DELETE FROM likes; ROLLBACK") == "");

  fleet.configure(
      "tenant: {column: tenant_id}\naccept: {unique_per_shard: all}\n"
      "tables: {notes: {via: sales}, likes: {via: notes}, countries: local}");
  CHECK(fleet.ok({"install"}).output_contains("add the fence to notes"));
  CHECK(fleet.attempt("main", "DELETE FROM likes") == "RS001");
  CHECK(fleet.attempt("s1", "DELETE FROM countries") == "");
  CHECK(fleet["s1"].count("pg_proc", "proname ~ '^fence_[0-9a-f]{16}$'") == 2);
}

TEST_CASE("install fences a new table and a new partition, and enables a fence that was off") {
  const Shop fleet;
  for (const char* shard : {"main", "s1"}) {
    fleet[shard].run(R"(
      CREATE TABLE fresh (tenant_id int PRIMARY KEY);
      CREATE TABLE later_events PARTITION OF events FOR VALUES FROM (200) TO (300);
      ALTER TABLE early_events DISABLE TRIGGER pgreshard_insert;
      ALTER TABLE orders DISABLE TRIGGER USER)");
  }
  CHECK(fleet.expect_problem(1, "fences", move_first()).output_contains("install"));
  fleet.ok({"install"});
  fleet.ok(move_first());
  for (const std::string write : {"INSERT INTO fresh VALUES (1)", "TRUNCATE later_events",
                                  "INSERT INTO events VALUES (5, 1)", "DELETE FROM orders"}) {
    CHECK(fleet.attempt("main", write) == "RS001");
  }
}

}  // namespace pgreshard::test
