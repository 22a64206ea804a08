#include <future>

#include "tests/rules/saas.hpp"

namespace pgreshard::test {
namespace {

const SaasRules kRulesOfRelease2{.users = "{local: copy_referenced}",
                                 .roles = "{column: account_id}"};
const SaasRules kReferenceUsers{.roles = kRulesOfRelease2.roles};
const char* const kFixtureDirectory = "tests/formats/shared_rows";

// The fleet that the last case of this file has recorded.
void restore_fixture(const Fleet& fleet) {
  for (const std::string shard : {"main", "s1"}) {
    run_checked({.command = {get_postgres_program("psql"), "--no-psqlrc", "--set=ON_ERROR_STOP=1",
                             "--file", get_source_path(kFixtureDirectory) / (shard + ".sql"),
                             fleet[shard].url(admin_role)}});
  }
}

Row list_open_conflicts(const Fleet& fleet, const std::string& column) {
  return fleet["s1"].owner().column(
      fmt::format("SELECT shard_row ->> '{}' FROM pgreshard.reference_conflicts WHERE NOT "
                  "is_resolved ORDER BY 1",
                  column));
}

void decide_conflict(const Fleet& fleet, const std::string& email, const std::string& keep) {
  fleet["s1"].run(fmt::format(
      "UPDATE pgreshard.reference_conflicts SET keep = '{}' WHERE shard_row ->> 'email' = '{}'",
      keep, email));
}

std::string get_password(const Database& shard, const std::string& email) {
  return shard.value("SELECT password FROM users WHERE email = " + literal(email));
}

const Row kConflictingEmails{"duplicate", "invited-by-duplicate", "user1", "user2", "user3"};

}  // namespace

TEST_CASE("install merges the users that release 0.2.0 let a shard write", "[G1][G2][G3]") {
  const Fleet fleet({.schema = "SELECT", .config = kReferenceUsers.format_config()});
  restore_fixture(fleet);
  const Database& home = fleet["main"];
  const auto on_shard = read_table_contents(fleet["s1"], "users");

  fleet.expect_error(1, "install.reference-conflict", {"install"});
  CHECK(list_open_conflicts(fleet, "email") == kConflictingEmails);
  require_same_rows(home, fleet["s1"], {"users"}, "email IN ('new', 'invited')");
  CHECK(home.count("users", "email = 'user1'") == 0);
  CHECK(try_write(fleet["s1"], "UPDATE users SET password = 'late'") == "RS001");
  fleet.expect_error(1, "fences.unmerged-rows", {"place", "9", "--to", "s1"});

  // A write on home is no new conflict, but outdates a decision about the row.
  home.run("UPDATE users SET password = 'later' WHERE email IN ('user2', 'user4', 'new')");
  decide_conflict(fleet, "user2", "shard");
  fleet.expect_error(1, "install.reference-conflict", {"install"});
  CHECK(list_open_conflicts(fleet, "email") == kConflictingEmails);
  CHECK(get_password(home, "user2") == "later");
  require_same(read_table_contents(fleet["s1"], "users"), on_shard);

  decide_conflict(fleet, "user1", "home");
  decide_conflict(fleet, "user2", "shard");
  decide_conflict(fleet, "user3", "home");
  fleet["s1"].run(
      R"(UPDATE pgreshard.reference_conflicts SET shard_row = shard_row || '{"email": "renamed"}'
                     WHERE shard_row ->> 'email' = 'duplicate')");
  fleet.ok({"install"});
  CHECK(home.app().rows("SELECT email, password FROM users WHERE password <> 'initial' ORDER BY "
                        "email COLLATE \"C\"") == Rows{{"duplicate", "from home"},
                                                       {"invited", "from s1"},
                                                       {"invited-by-duplicate", "from s1"},
                                                       {"new", "later"},
                                                       {"renamed", "from s1"},
                                                       {"user2", "from s1"},
                                                       {"user3", "from home"},
                                                       {"user4", "later"}});
  CHECK(home.count("users", "email = 'user1'") == 0);
  require_same_rows(home, fleet["s1"], {"users"});
  CHECK(fleet["s1"].count("memberships", "user_id NOT IN (SELECT id FROM users)") == 0);
}

TEST_CASE("a killed merge loses no user, and brings back none that home has deleted since") {
  const Fleet fleet({.schema = "SELECT", .config = kReferenceUsers.format_config()});
  restore_fixture(fleet);
  const auto on_shard = read_table_contents(fleet["s1"], "users");
  const std::string failpoint = GENERATE("merge-compared", "merge-written", "merge-committed");
  CAPTURE(failpoint);
  fleet.kill_at(failpoint, {"install"});
  fleet["main"].run("DELETE FROM users WHERE email = 'invited'");

  fleet.expect_error(1, "install.reference-conflict", {"install"});
  CHECK(list_open_conflicts(fleet, "email") == kConflictingEmails);
  CHECK(fleet["main"].count("users", "email = 'new'") == 1);
  CHECK(fleet["main"].count("users", "email = 'invited'") ==
        (failpoint == "merge-committed" ? 0 : 1));
  require_same(read_table_contents(fleet["s1"], "users"), on_shard);
}

TEST_CASE("every user that a shard acknowledges during install reaches home") {
  Fleet fleet(make_saas_plan({.users = "{local: copy_referenced}"}));
  fleet.ok({"install"});
  fleet.ok({"move", "1", "--to", "s1"});
  fleet.configure(SaasRules{}.format_config());
  auto writer = std::async(std::launch::async, [&] {
    Client app = fleet["s1"].app();
    std::int64_t count = 0;
    while (count < 5000 &&
           app
               .sqlstate(fmt::format(
                   "INSERT INTO users (email) VALUES ('live' || {}); SELECT pg_sleep(0.01)", count))
               .empty()) {
      ++count;
    }
    return count;
  });
  REQUIRE(wait_until([&] { return fleet["s1"].count("users", "email LIKE 'live%'") > 0; }));
  fleet.ok({"install"});
  CHECK(fleet["main"].count("users", "email LIKE 'live%'") == writer.get());
  require_same_rows(fleet["main"], fleet["s1"], {"users"});
}

TEST_CASE("install merges rows with no tenant, and the tenant table's rows", "[G7]") {
  const Fleet fleet({.schema = "SELECT",
                     .config = SaasRules{.users = kRulesOfRelease2.users,
                                         .more_tables = "accounts: reference,",
                                         .accept = "unique_per_shard: [all], immutable: [users]"}
                                   .format_config()});
  restore_fixture(fleet);
  fleet.expect_error(1, "install.reference-conflict", {"install"});
  CHECK(list_open_conflicts(fleet, "name") == Row{"admin", "reader"});
  CHECK(fleet["main"].value("SELECT slug FROM accounts WHERE id = 1") == "renamed");
  CHECK(
      fleet["main"].value(
          "SELECT action FROM permissions JOIN roles r ON r.id = role_id WHERE name = 'auditor'") ==
      "audit");
  CHECK(try_write(fleet["main"], "UPDATE users SET password = NULL") == "RS004");

  fleet["s1"].run("UPDATE pgreshard.reference_conflicts SET keep = 'shard'");
  fleet.ok({"install"});
  require_same_rows(fleet["main"], fleet["s1"], {"accounts"});
  require_same_rows(fleet["main"], fleet["s1"], {"roles"}, "account_id IS NULL");
  CHECK(fleet["main"].count("roles", "name IN ('admin', 'reader', 'auditor')") == 3);
  fleet.ok({"verify"});
}

TEST_CASE("a merge handles UUID keys, deferrable constraints, unspaced sequences and no key") {
  const auto format_config = [](const char* rule) {
    return fmt::format(
        "tenant: {{column: tenant_id}}\ntables: {{tags: {0}, aliases: {0}, words: {0}}}", rule);
  };
  Fleet fleet({.schema = R"(
      CREATE TABLE items (id bigserial PRIMARY KEY, tenant_id bigint NOT NULL);
      CREATE TABLE tags (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), name text UNIQUE DEFERRABLE);
      CREATE TABLE aliases (id serial PRIMARY KEY, tag_id uuid REFERENCES tags);
      CREATE TABLE words (word text);
      ALTER TABLE words REPLICA IDENTITY FULL;
      INSERT INTO items (tenant_id) VALUES (1), (2);
      INSERT INTO tags (name) VALUES ('taken'))",
               .config = format_config("local")});
  fleet.ok({"install"});
  fleet.ok({"move", "1", "--to", "s1"});
  fleet["s1"].app().run(R"(
      INSERT INTO tags (name) VALUES ('new'), ('taken');
      INSERT INTO aliases (tag_id) SELECT id FROM tags;
      INSERT INTO words VALUES ('word'))");
  REQUIRE(wait_until([&] {
    return fleet["main"].count("pg_stat_user_tables", "relname = 'tags' AND n_tup_ins = 1") == 1;
  }));
  fleet.configure(format_config("reference"));

  fleet.expect_error(1, "install.reference-conflict", {"install"});
  CHECK(fleet["main"].app().column("SELECT name FROM tags ORDER BY 1") == Row{"new", "taken"});
  CHECK(fleet["main"].count("aliases") + fleet["main"].count("words") == 0);

  fleet["main"].run("UPDATE tags SET name = 'renamed' WHERE name = 'taken'");
  fleet["s1"].run("UPDATE pgreshard.reference_conflicts SET keep = 'shard'");
  fleet.ok({"install"});
  require_same_rows(fleet["main"], fleet["s1"], {"tags", "aliases", "words"});
  CHECK(fleet["main"].count("tags") == 3);
  CHECK(fleet["main"].app().number("INSERT INTO aliases DEFAULT VALUES RETURNING id") == 3);
}

TEST_CASE("an upgrade that leaves users as copy_referenced stops before it changes anything") {
  const Fleet fleet({.schema = "SELECT", .config = kRulesOfRelease2.format_config()});
  restore_fixture(fleet);
  const std::string before = dump(fleet["main"]) + dump(fleet["s1"]);
  fleet.expect_error(1, "immutable-rows", {"install"});
  CHECK(dump(fleet["main"]) + dump(fleet["s1"]) == before);
  CHECK(
      try_write(fleet["main"],
                "UPDATE memberships SET user_id = 2; INSERT INTO roles (account_id) VALUES (1)") ==
      "RS001");
}

TEST_CASE("a built-in row that a migration inserted on every shard is not merged twice") {
  const std::string rules =
      "tenant: {{column: tenant_id}}\ntables: {{roles: {{column: tenant_id, nulls: {}}}}}";
  Fleet fleet({.schema = R"(
      CREATE TABLE roles (id bigserial PRIMARY KEY, tenant_id int, name text, is_visible bool DEFAULT true,
                          created_at timestamptz DEFAULT now());
      INSERT INTO roles (tenant_id) VALUES (1))",
               .config = fmt::format(fmt::runtime(rules), "local")});
  fleet.ok({"install"});
  fleet.ok({"place", "2", "--to", "s1"});
  fleet["main"].run("INSERT INTO roles (name) VALUES ('auditor')");
  fleet["s1"].run("INSERT INTO roles (name) VALUES ('auditor'), ('only here')");
  fleet.configure(fmt::format(fmt::runtime(rules), "reference"));

  fleet.expect_error(1, "install.reference-conflict", {"install"});

  CHECK(fleet["main"].app().column("SELECT name FROM roles WHERE tenant_id IS NULL ORDER BY 1") ==
        Row{"auditor", "only here"});
}

TEST_CASE("the tenant table cannot become a reference table during a hold") {
  Fleet fleet(make_saas_plan());
  fleet.ok({"install"});
  fleet.ok({"move", "1", "--to", "s1"});
  fleet.configure(SaasRules{.more_tables = "accounts: reference,"}.format_config());
  fleet.expect_error(1, "install.live-moves", {"install"});
}

// PGRESHARD_BINARY=/path/to/0.2.0/pgreshard build/system_tests '[record-shared-rows]'
TEST_CASE("record a fleet whose shared rows have diverged", "[.][record-shared-rows]") {
  const Fleet fleet(make_saas_plan(kRulesOfRelease2));
  fleet.ok({"install"});
  fleet.ok({"move", "1", "--to", "s1"});
  fleet.ok({"cleanup", "--now"});
  fleet["s1"].app().run(R"(
      INSERT INTO users (email, password) VALUES ('new', 'from s1'), ('duplicate', 'from s1');
      INSERT INTO users (email, password, invited_by)
      SELECT CASE email WHEN 'new' THEN 'invited' ELSE 'invited-by-duplicate' END, password, id FROM users WHERE password = 'from s1';
      INSERT INTO memberships (account_id, user_id) SELECT 1, id FROM users WHERE password = 'from s1';
      UPDATE users SET password = 'from s1' WHERE email = 'user2';
      UPDATE accounts SET slug = 'renamed';
      UPDATE roles SET name = 'reader' WHERE name = 'viewer';
      WITH role AS (INSERT INTO roles (name) VALUES ('auditor') RETURNING id)
      INSERT INTO permissions (role_id, action) SELECT id, 'audit' FROM role)");
  fleet["main"].app().run(R"(
      INSERT INTO users (email, password) VALUES ('duplicate', 'from home');
      UPDATE users SET password = 'from home' WHERE email = 'user3';
      DELETE FROM users WHERE email = 'user1';
      DELETE FROM roles WHERE name = 'admin')");
  fleet["main"].run("UPDATE pgreshard.history SET who = 'operator'");
  for (const std::string shard : {"main", "s1"}) {
    // Without the lines that only this version of psql knows, and without comments.
    run_checked(
        {.command = {
             "sh", "-c",
             R"("$0" "$1" | grep -vE '^(\\(un)?restrict |--$|-- (Name|Data for|Dumped|PostgreSQL)|$)' >"$2")",
             get_postgres_program("pg_dump"), fleet[shard].url(admin_role),
             get_source_path(kFixtureDirectory) / (shard + ".sql")}});
  }
}

}  // namespace pgreshard::test
