#include "tests/rules/saas.hpp"

namespace pgreshard::test {
namespace {

const char* const kAccountChildren = R"(
    CREATE TABLE settings (id bigserial PRIMARY KEY, owner bigint NOT NULL REFERENCES accounts);
    CREATE TABLE logos (id bigserial PRIMARY KEY, kind text NOT NULL, record_id bigint NOT NULL);
    INSERT INTO settings (owner) VALUES (1), (2);
    INSERT INTO logos (kind, record_id) VALUES ('Account', 1), ('Account', 2), ('Role', 4), ('Role', 5))";

// No unique constraint needs an entry under `accept`.
const SaasRules kReferenceAccounts{
    .more_tables = R"(accounts: reference, settings: {via: accounts}, logos: {via: [
        {table: accounts, join: {record_id: id}, where: "kind = 'Account'"},
        {table: roles, join: {record_id: id}, where: "kind = 'Role'"}]},)",
    .accept = ""};

}  // namespace

TEST_CASE("the tenant table can be a reference table") {
  const Fleet fleet(make_saas_plan(kReferenceAccounts, kAccountChildren));
  const Database& home = fleet["main"];
  fleet.ok({"check"});
  fleet.ok({"install"});
  fleet.ok({"install"});
  CHECK(home.app().column("SELECT tenant FROM pgreshard.routes ORDER BY 1") == Row{"1", "2", "3"});
  fleet.expect_error(1, "unknown-tenants", {"move", "9", "--to", "s1"});
  const auto logos = read_table_contents(home, "logos", "record_id IN (1, 4)");

  Process move = fleet.freeze_at("backfill-chunk", {"move", "1", "3", "--to", "s1"});
  home.app().run("INSERT INTO logos (kind, record_id) VALUES ('Account', 3)");
  move.thaw();
  REQUIRE(move.wait().code == 0);
  fleet.ok({"verify"});
  fleet.ok({"cleanup", "--now"});
  fleet.ok({"verify"});
  require_same_rows(home, fleet["s1"], {"accounts", "users", "plans"});
  require_same(read_table_contents(fleet["s1"], "logos", "record_id <> 3"), logos);
  CHECK(fleet["s1"].count("logos", "record_id = 3") == 1);
  CHECK(home.app().column("SELECT record_id FROM logos ORDER BY 1") == Row{"2", "5"});
  CHECK(fleet["s1"].app().column("SELECT owner FROM settings") == Row{"1"});

  CHECK(try_write(home, "INSERT INTO settings (owner) VALUES (1)") == "RS001");
  CHECK(try_write(home, "INSERT INTO logos (kind, record_id) VALUES ('Account', 1)") == "RS001");
  CHECK(try_write(fleet["s1"], "INSERT INTO logos (kind, record_id) VALUES ('Account', 1)") == "");
  CHECK(try_write(fleet["s1"], "UPDATE accounts SET slug = 'x' WHERE id = 1") == "RS001");
  CHECK(try_write(home, "UPDATE accounts SET slug = 'x' WHERE id = 1") == "");
  CHECK(try_write(home, "INSERT INTO accounts (slug) VALUES ('one')") == "23505");
  CHECK(run_fleet_query(fleet,
                        "SELECT slug, count(m.id) FROM accounts a LEFT JOIN memberships m ON "
                        "m.account_id = a.id GROUP BY 1 ORDER BY 1") == "one,4\nthree,0\ntwo,4\n");
  CHECK(run_fleet_query(fleet, "SELECT count(*) FROM logos") == "5\n");
  fleet.ok({"plan"});
  fleet.ok({"install"});
}

TEST_CASE("a tenant signs up on home, and is then placed on a shard") {
  const Fleet fleet(make_saas_plan(kReferenceAccounts, kAccountChildren));
  fleet.ok({"install"});
  fleet.expect_error(1, "place.has-rows", {"place", "2", "--to", "s1"});
  const std::string tenant =
      fleet["main"].app().value("INSERT INTO accounts (slug) VALUES ('new') RETURNING id");
  fleet.ok({"place", tenant, "--to", "s1"});
  const std::string insert = fmt::format("INSERT INTO settings (owner) VALUES ({})", tenant);
  CHECK(try_write(fleet["s1"], insert) == "");
  CHECK(try_write(fleet["main"], insert) == "RS001");
}

TEST_CASE("a tenant whose row is a reference row can be split", "[G14]") {
  const Fleet fleet(make_saas_plan(kReferenceAccounts, kAccountChildren));
  fleet["main"].run(
      "INSERT INTO memberships (account_id, user_id) SELECT 1, 1 + n % 8 FROM generate_series(1, "
      "96) n");
  fleet.ok({"install"});
  fleet.ok({"split", "1", "--by", "memberships.user_id", "--to", "main,s1"});
  fleet.ok({"verify"});
  std::int64_t membership_count = 0;
  std::int64_t grant_count = 0;
  for (const std::string shard : {"main", "s1"}) {
    Client app = fleet[shard].app();
    CHECK(app.sqlstate("SELECT count(*) FROM memberships WHERE pgreshard.owns(account_id::text)") ==
          "22023");
    const std::int64_t owned_count = app.number(
        "SELECT count(*) FROM memberships WHERE pgreshard.owns(pgreshard.part(account_id::text, "
        "user_id::text))");
    CHECK(owned_count > 0);
    membership_count += owned_count;
    grant_count +=
        app.number("SELECT count(*) FROM grants WHERE pgreshard.owns_base(account_id::text)");
  }
  CHECK(membership_count == 104);
  CHECK(grant_count == 5);
  CHECK(run_fleet_query(
            fleet, "SELECT count(*) FROM memberships m JOIN accounts a ON a.id = m.account_id") ==
        "104\n");
}

TEST_CASE("install finds the tenants of existing shards whose tenant table is a reference table") {
  const std::string schema = R"(
      CREATE TABLE accounts (id bigint PRIMARY KEY);
      CREATE TABLE notes (account_id bigint PRIMARY KEY REFERENCES accounts);
      INSERT INTO accounts VALUES (1), (2), (3);)";
  const Fleet fleet(
      {.schema = schema + "INSERT INTO notes VALUES (1)",
       .config = "tenant: {table: accounts, column: account_id}\ntables: {accounts: reference}"});
  fleet["s1"].run(schema +
                  "INSERT INTO notes VALUES (1), (2); INSERT INTO accounts VALUES (4); INSERT INTO "
                  "notes VALUES (4)");
  fleet.expect_error(1, "two-owners", {"install"});
  fleet["s1"].run("DELETE FROM notes WHERE account_id = 1");
  fleet.ok({"install"});
  CHECK(fleet["main"].rows("SELECT tenant, write_shard FROM pgreshard.routes ORDER BY 1") ==
        Rows{{"1", "main"}, {"2", "s1"}, {"3", "main"}, {"4", "s1"}});
  CHECK(fleet["main"].count("accounts") == 4);
}

TEST_CASE("rules that cannot hold for a reference tenant table are refused") {
  Fleet fleet(make_saas_plan({},
                             "CREATE TABLE domains (id bigserial PRIMARY KEY, slug text NOT NULL "
                             "REFERENCES accounts (slug))"));
  fleet.configure(
      SaasRules{.more_tables = "accounts: reference, domains: {via: accounts},"}.format_config());
  fleet.expect_error(1, "classification", {"check"});

  fleet["main"].run(
      "DROP TABLE domains; ALTER TABLE accounts ADD default_role bigint REFERENCES roles");
  fleet.configure(SaasRules{.more_tables = "accounts: reference,"}.format_config());
  fleet.expect_error(1, "foreign-keys", {"check"});
}

}  // namespace pgreshard::test
