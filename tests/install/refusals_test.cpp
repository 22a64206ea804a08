#include "tests/support/harness.hpp"

namespace pgreshard::test {

TEST_CASE("the first install changes nothing while no tenant can move", "[F9]") {
  const std::string rows = GENERATE(
      // Each tenant references the next.
      "(11, 1, NULL), (12, 2, 11), (13, 3, 12)",
      // Rows without a tenant reference each.
      "(11, 1, NULL), (12, 2, NULL), (13, 3, NULL), (14, NULL, 11), (15, NULL, 12), (16, NULL, "
      "13)");
  const Fleet fleet(
      {.schema = "CREATE TABLE posts (id serial PRIMARY KEY, tenant_id int, quotes int "
                 "REFERENCES posts); INSERT INTO posts VALUES " +
                 rows,
       .config =
           "tenant: {column: tenant_id}\ntables: {posts: {column: tenant_id, nulls: local}}"});
  const std::string before = dump(fleet["main"]) + dump(fleet["s1"]);
  fleet.expect(1, {"check"});

  const Outcome refusal = fleet.run({"install", "--json"});

  REQUIRE(dump(fleet["main"]) + dump(fleet["s1"]) == before);
  CHECK(refusal.code == 1);
  CHECK(refusal.get_error_codes() ==
        std::set<std::string>{"install.no-movable-tenant", "tenant-references"});

  fleet["main"].run("UPDATE posts SET quotes = NULL WHERE id IN (13, 16)");
  fleet.ok({"install"});
  fleet.ok({"move", "3", "--to", "s1"});
}

TEST_CASE("install repairs the fence of a live fleet in which moves are refused", "[F9]") {
  const Fleet fleet({.schema = make_ledger_schema()});
  fleet.ok({"install"});
  fleet.ok({"move", "1", "--to", "s1"});
  for (const char* shard : {"main", "s1"}) {
    fleet[shard].run("CREATE TABLE coupons (code text PRIMARY KEY, tenant_id bigint NOT NULL)");
  }

  fleet.ok({"install"});

  CHECK(fleet["main"].app().sqlstate("INSERT INTO coupons VALUES ('a', 1)") == "RS001");
  fleet.expect_error(1, "unique-per-shard", {"move", "2", "--to", "s1"});
}

TEST_CASE("a refused upgrade leaves a fleet that the earlier release can open", "[F9]") {
  const Fleet fleet({.schema = "SELECT"});
  for (const std::string shard : {"main", "s1"}) {
    run_checked({.command = {get_postgres_program("psql"), "--no-psqlrc", "--set=ON_ERROR_STOP=1",
                             "--file", get_source_path("tests/formats/format1/" + shard + ".sql"),
                             fleet[shard].url(admin_role)}});
  }
  fleet["main"].run("CREATE TABLE unclassified (id int PRIMARY KEY)");

  fleet.expect(1, {"install"});

  CHECK(fleet["main"].number("SELECT format FROM pgreshard.fleet") == 1);
}

}  // namespace pgreshard::test
