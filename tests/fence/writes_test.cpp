#include <libpq-fe.h>

#include "tests/fence/scenario.hpp"

namespace pgreshard::test {
namespace {

// {0} is a tenant, and the id of each of its rows.
const std::vector<std::string> every_kind_of_write{
    "INSERT INTO orders VALUES (10, {0}, 0)",
    "UPDATE orders SET total = 1 WHERE id = {0}",
    "DELETE FROM orders WHERE id = {0}",
    "UPDATE orders SET tenant_id = 3 WHERE id = {0}",
    "UPDATE orders SET tenant_id = NULL WHERE id = {0}",
    "INSERT INTO orders VALUES (10, 3, 0); UPDATE orders SET tenant_id = {0} WHERE id = 10",
    "INSERT INTO orders VALUES ({0}, 3, 0) ON CONFLICT (id) DO UPDATE SET total = 1",
    "MERGE INTO orders USING (SELECT {0}) s(n) ON id = n WHEN MATCHED THEN UPDATE SET total = 1",
    "WITH gone AS (DELETE FROM events WHERE id = {0} RETURNING id) SELECT FROM gone LIMIT 0",
    "INSERT INTO early_events VALUES (10, {0})",
    "UPDATE events SET id = 150, tenant_id = 3 WHERE id = {0}",
    "INSERT INTO notes VALUES (10, {0})",
    "UPDATE notes SET order_id = NULL WHERE id = {0}",
    "DELETE FROM notes WHERE id = {0}",
    "INSERT INTO likes VALUES (10, {0})",
    "INSERT INTO likes VALUES (10, NULL); UPDATE likes SET note_id = {0} WHERE id = 10",
    "SAVEPOINT s; INSERT INTO events VALUES (9, 3); ROLLBACK TO s; DELETE FROM likes WHERE id={0}",
    "SET search_path = ''; INSERT INTO public.orders VALUES (10, {0}, 0)",
    "SET standard_conforming_strings = off; INSERT INTO orders VALUES (10, {0}, 0)",
};

std::string copy_state(const Database& shard, const std::string& line) {
  const Client client = shard.app();
  PQclear(PQexec(client.handle(), "COPY events FROM STDIN"));
  PQputCopyData(client.handle(), line.data(), static_cast<int>(line.size()));
  PQputCopyEnd(client.handle(), nullptr);
  const std::unique_ptr<PGresult, void (*)(PGresult*)> result(PQgetResult(client.handle()),
                                                              PQclear);
  const char* state = PQresultErrorField(result.get(), PG_DIAG_SQLSTATE);
  return state == nullptr ? "" : state;
}

}  // namespace

TEST_CASE("the old shard refuses every kind of write for a moved tenant, and no other", "[E2]") {
  const Shop fleet;
  fleet.ok(move_first());
  for (const std::string& write : every_kind_of_write) {
    CAPTURE(write);
    CHECK(fleet.attempt("main", fmt::format(fmt::runtime(write), 1)) == "RS001");
    CHECK(fleet.attempt("main", fmt::format(fmt::runtime(write), 2)) == "");
  }
  CHECK(copy_state(fleet["main"], "10\t2\n11\t1\n") == "RS001");
  CHECK(copy_state(fleet["main"], "10\t2\n") == "");
  CHECK(fleet["main"].owner().sqlstate("DELETE FROM events") == "RS001");
  CHECK(fleet["main"].admin().sqlstate("DELETE FROM events") == "RS001");
  for (const std::string table : {"likes", "events", "early_events", "orders CASCADE"}) {
    CHECK(fleet.attempt("main", "TRUNCATE " + table) == "RS001");
    CHECK(fleet.attempt("s1", "TRUNCATE " + table) == "");
  }
}

TEST_CASE("a cascade from a table with no fence is refused too", "[E2]") {
  const Shop fleet;
  fleet.ok(move_first());
  fleet["main"].run(
      "CREATE TABLE lists (id int PRIMARY KEY); INSERT INTO lists VALUES (1), (2);"
      "ALTER TABLE likes ADD FOREIGN KEY (id) REFERENCES lists ON DELETE CASCADE");
  CHECK(fleet.attempt("main", "DELETE FROM lists WHERE id = 1") == "RS001");
  CHECK(fleet.attempt("main", "DELETE FROM lists WHERE id = 2") == "");
}

TEST_CASE("the fence judges a row as the application's own triggers left it") {
  const Shop fleet;
  fleet["s1"].run(R"(
    CREATE FUNCTION set_tenant() RETURNS trigger LANGUAGE plpgsql
      AS 'BEGIN NEW.tenant_id := 2; RETURN NEW; END';
    CREATE TRIGGER zz BEFORE INSERT ON orders FOR EACH ROW EXECUTE FUNCTION set_tenant())");
  CHECK(fleet.attempt("s1", "INSERT INTO orders VALUES (10, NULL, 0)") == "RS001");
}

TEST_CASE(
    "any shard but home refuses unknown tenants and reference rows, and accepts ownerless ones") {
  const Shop fleet;
  CHECK(fleet.attempt("s1", "INSERT INTO orders VALUES (10, 99, 0)") == "RS001");
  CHECK(fleet.attempt("main", "INSERT INTO orders VALUES (10, 99, 0)") == "");
  CHECK(fleet.attempt(
            "s1", "INSERT INTO orders VALUES (9, NULL); INSERT INTO notes VALUES (9, 9)") == "");
  for (const std::string write : {"INSERT INTO countries VALUES ('no')", "DELETE FROM countries",
                                  "UPDATE countries SET code = 'no'", "TRUNCATE countries"}) {
    CHECK(fleet.attempt("s1", write) == "RS001");
    CHECK(fleet.attempt("main", write) == "");
  }
}

TEST_CASE("the fence tells tenants of every type apart", "[A1]") {
  const auto [type, moving, staying] = GENERATE(table<std::string, std::string, std::string>(
      {{"bigint", "9223372036854775807", "-9223372036854775808"},
       {"uuid", "00000000-0000-0000-0000-00000000000a", "00000000-0000-0000-0000-00000000000b"},
       {"varchar(40) COLLATE \"C\"", "o'hara \\ \"$$%s; 東京", "O'hara \\ \"$$%s; 東京"}}));
  const std::string schema = fmt::format("CREATE TABLE t (tenant_id {} PRIMARY KEY);", type);
  const auto insert = [](const std::string& tenant) {
    return fmt::format("INSERT INTO t VALUES ({})", literal(tenant));
  };
  const Fleet fleet({.schema = schema});
  fleet["s1"].run(schema + insert(moving));
  fleet.ok({"install"});

  CHECK(fleet["s1"].app().sqlstate("UPDATE t SET tenant_id = tenant_id") == "");
  CHECK(fleet["s1"].app().sqlstate(insert(staying)) == "RS001");
  CHECK(fleet["main"].app().sqlstate(insert(staying)) == "");
  try {
    fleet["main"].app().run(insert(moving));
    FAIL("the write was accepted");
  } catch (const SqlFailure& refusal) {
    CHECK(nlohmann::json::parse(refusal.detail) ==
          nlohmann::json{{"tenant", moving},
                         {"shard", "s1"},
                         {"epoch", fleet.json({"route", moving})["epoch"]}});
  }
}

TEST_CASE("row security cannot hide a row's owner from the fence") {
  const Shop fleet;
  fleet.ok(move_first());
  fleet["main"].run(
      "ALTER TABLE orders ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;"
      "CREATE POLICY only_app ON orders TO app USING (true)");
  CHECK(fleet.attempt("main", "UPDATE notes SET body = 'late' WHERE id = 1") == "42501");
}

TEST_CASE("the application can read routes, and change neither a route nor a guard") {
  const InstalledFleet fleet(
      {.schema = shop_schema + std::string(R"(
    ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO app;
    ALTER DEFAULT PRIVILEGES GRANT ALL ON SEQUENCES TO app;
    DROP TABLE notes, likes, countries)"),
       .config = "tenant: {column: tenant_id}\naccept: {unique_per_shard: all}"});
  Client app = fleet["main"].app();
  CHECK(app.rows("SELECT * FROM pgreshard.route('1')") == Rows{{"main", "main", "0"}});
  for (const std::string change :
       {"UPDATE pgreshard.routes SET write_shard = 's1'", "DELETE FROM pgreshard.tenant_routes",
        "DELETE FROM pgreshard.guards", "UPDATE pgreshard.this_shard SET home = 's1'",
        "SELECT pgreshard.set_guards('{1}', '{none}', 'away', 9, 's1', 9)",
        "SELECT pgreshard.commit_attempt('{1}', 0, 's1')", "SELECT pgreshard.rebuild_fence()",
        "SELECT setval('pgreshard.epochs', 1)", "SET session_replication_role = replica"}) {
    CAPTURE(change);
    CHECK(app.sqlstate(change) == "42501");
  }
}

}  // namespace pgreshard::test
