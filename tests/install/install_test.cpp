#include "tests/support/harness.hpp"

namespace pgreshard::test {
namespace {

constexpr const char* own_triggers =
    "SELECT count(*) FROM pg_trigger WHERE tgname LIKE 'pgreshard%'";

}  // namespace

TEST_CASE("install gives an empty shard the schema, and a second run changes nothing") {
  const Fleet fleet({.schema = make_ledger_schema() + R"(
    CREATE SCHEMA "Odd schema";
    CREATE TABLE "Odd schema"."a ""b""" (tenant_id int, "c
d" text, PRIMARY KEY (tenant_id));
    CREATE VIEW totals AS SELECT tenant_id, sum(balance) FROM accounts GROUP BY 1;
    CREATE EXTENSION citext;
    CREATE PUBLICATION theirs FOR TABLE accounts)"});
  fleet.ok({"install"});

  CHECK(fleet["s1"].app().number("SELECT count(*) FROM totals") == 0);
  CHECK(fleet["s1"].count(R"("Odd schema"."a ""b""")") == 0);
  CHECK(fleet["s1"].count("pg_publication") == 0);
  CHECK(fleet["s1"].number(own_triggers) == 16);
  CHECK(fleet["main"].app().rows("SELECT tenant, write_shard FROM pgreshard.routes ORDER BY 1") ==
        Rows{{"1", "main"}, {"2", "main"}, {"3", "main"}});

  const std::string before = dump(fleet["main"]) + dump(fleet["s1"]);
  fleet.ok({"install"});
  CHECK(dump(fleet["main"]) + dump(fleet["s1"]) == before);
}

TEST_CASE("a dry run of install lists its locks and writes nothing") {
  const Fleet fleet({.schema = make_ledger_schema()});
  const std::string before = dump(fleet["main"]) + dump(fleet["s1"]);
  const Outcome outcome = fleet.ok({"install", "--dry-run"});
  CHECK(outcome.output_contains("add the fence to entries"));
  CHECK(outcome.output_contains("SHARE ROW EXCLUSIVE"));
  CHECK(outcome.output_contains("copy the schema from main"));
  CHECK(dump(fleet["main"]) + dump(fleet["s1"]) == before);
}

TEST_CASE("install can be killed after any step") {
  const Fleet fleet({.schema = make_ledger_schema()});
  int kills = 0;
  // Recording home's tenants is the one step that each run repeats.
  for (int code = killed_code; code != 0; kills += code == killed_code ? 1 : 0) {
    REQUIRE(code == killed_code);
    REQUIRE(kills < 30);
    code = fleet.run({"install"}, {{"PGRESHARD_FAILPOINT", "step-taken:kill:2"}}).code;
  }
  CHECK(kills > 10);
  CHECK(fleet["s1"].number(own_triggers) == 12);
  CHECK(fleet["s1"].app().sqlstate("INSERT INTO accounts VALUES (1, 99, 0)") == "RS001");
}

TEST_CASE("a shard that is added later gets the schema without home's fences") {
  Fleet fleet({.schema = make_ledger_schema() + R"(
    CREATE TABLE notes (id serial PRIMARY KEY, entry bigint REFERENCES entries))",
               .config = "tenant: {column: tenant_id}\ntables: {notes: {via: entries}}",
               .shards = {{"main"}}});
  fleet.ok({"install"});
  fleet.add_shard({"s1"});
  fleet.ok({"install"});
  CHECK(fleet["s1"].number(own_triggers) == 16);
  CHECK(fleet["s1"].app().number("SELECT nextval('entries_id_seq')") % 32 == 1);
}

TEST_CASE("install records the tenants that other shards already serve") {
  const Fleet fleet({.schema = make_ledger_schema(2)});
  fleet["s1"].run(make_ledger_schema(0) + "INSERT INTO accounts VALUES (7, 0, 0), (2, 0, 0)");

  const std::string before = dump(fleet["main"]);
  CHECK(fleet.expect_problem(1, "two-owners", {"install"}).output_contains("tenant 2"));
  CHECK(dump(fleet["main"]) == before);

  fleet["s1"].run("DELETE FROM accounts WHERE tenant_id = 2");
  fleet.ok({"install"});
  CHECK(fleet.json({"route", "007"})["write"] == "s1");
  CHECK(fleet.json({"route", "8"}) ==
        nlohmann::json{{"tenant", "8"}, {"read", "main"}, {"write", "main"}, {"epoch", 0}});
  CHECK(fleet["s1"].app().sqlstate("INSERT INTO accounts VALUES (7, 1, 0)").empty());
  CHECK(fleet["main"].app().sqlstate("INSERT INTO accounts VALUES (7, 1, 0)") == "RS001");
  fleet.expect(2, {"route", "seven"});
}

TEST_CASE("install refuses an empty database in place of a shard that has tenants") {
  const Fleet fleet({.schema = make_ledger_schema(2)});
  fleet["s1"].run(make_ledger_schema(0) + "INSERT INTO accounts VALUES (7, 0, 0)");
  fleet.ok({"install"});
  fleet["s1"].run("DROP TABLE drafts, entries, accounts; DROP SCHEMA pgreshard CASCADE");
  CHECK(fleet.expect_problem(1, "identity.empty-shard", {"install"}).output_contains("tenant 7"));
}

TEST_CASE("install refuses a shard of a newer format, another fleet or another name") {
  const auto [change, error_code] =
      GENERATE(table<std::string, std::string>({{"format = 99", "format.newer"},
                                                {"fleet = 'x'", "identity.other-fleet"},
                                                {"name = 's2'", "identity.other-name"}}));
  const Fleet fleet({.schema = make_ledger_schema()});
  fleet.ok({"install"});
  fleet["s1"].run("UPDATE pgreshard.this_shard SET " + change);
  fleet.expect_error(1, error_code, {"install"});
}

TEST_CASE("install makes a unique index the replica identity where there is no key", "[A10]") {
  const Fleet fleet({.schema = R"(
    CREATE TABLE plain (tenant_id int NOT NULL, code text NOT NULL, UNIQUE (code, tenant_id));
    CREATE TABLE parts (tenant_id int NOT NULL, code text NOT NULL, UNIQUE (tenant_id, code))
      PARTITION BY LIST (code);
    CREATE TABLE parts_rest PARTITION OF parts DEFAULT)"});
  fleet.ok({"install"});
  for (const char* shard : {"main", "s1"}) {
    CHECK(fleet[shard].count("pg_class",
                             "relname IN ('plain', 'parts_rest') AND relreplident = 'i'") == 2);
  }
}

TEST_CASE("install waits for a long transaction without queueing the application", "[E9]") {
  const Fleet fleet({.schema = make_ledger_schema()});
  Client slow = fleet["main"].app();
  slow.run("BEGIN; INSERT INTO entries (tenant_id, account, token) VALUES (3, 0, 'slow')");
  Ledger ledger(fleet, {.tenant = 1, .isolations = {read_committed}});

  Process install = fleet.start({"install"});
  const std::string pid = slow.value("SELECT pg_backend_pid()");
  REQUIRE(wait_until([&] { return install.err().contains("pid " + pid); }));
  ledger.wait_for_writes(20);
  CHECK(install.running());

  slow.run("COMMIT");
  CHECK(install.wait().code == 0);
  CHECK(ledger.errors().empty());
}

TEST_CASE("the password of a shard is in no argument of pg_dump") {
  const Fleet fleet({.schema = make_ledger_schema()});
  write_file(fleet.directory() / "pgreshard.yaml",
             fmt::format("shards:\n  main: {{url_env: MAIN}}\n  s1: {{url: \"{}\"}}\n"
                         "tenant: {{column: tenant_id}}\n",
                         fleet["s1"].url()));
  write_file(fleet.directory() / "pg_dump",
             fmt::format("#!/bin/sh\necho \"$@\" > arguments\necho $PGPASSWORD > password\n"
                         "exec {} \"$@\"\n",
                         get_postgres_program("pg_dump")));
  permissions(fleet.directory() / "pg_dump", std::filesystem::perms::owner_all);
  const std::string url =
      fmt::format("host=127.0.0.1 port={} dbname={} user=reshard password=hunter2",
                  fleet["main"].server().port(), fleet["main"].name());
  const std::string path = fmt::format("{}:{}", fleet.directory().string(), std::getenv("PATH"));

  REQUIRE(fleet.run({"install"}, {{"MAIN", url}, {"PATH", path}}).code == 0);
  CHECK(read_file(fleet.directory() / "password") == "hunter2\n");
  CHECK_THAT(read_file(fleet.directory() / "arguments"),
             Catch::Contains("--schema-only") && !Catch::Contains("hunter2"));
}

}  // namespace pgreshard::test
