#include "tests/migrate/scenario.hpp"
#include "tests/rules/saas.hpp"

namespace pgreshard::test {

TEST_CASE("reference rows that a migration writes end up equal, with the rows that use them",
          "[I7]") {
  const SaasRules rules;
  InstalledFleet fleet(make_saas_plan(rules));
  fleet.ok({"move", "1", "--to", "s1"});
  fleet.ok({"cleanup", "1", "--now"});
  Process worker = fleet.start_worker();
  REQUIRE(wait_until([&] { return fleet["s1"].count("pgreshard.shared_row_copies") == 1; }));
  // The application draws keys on home too, so the shards cannot simply count alike.
  const Arguments migration = build_shell_migration(R"(
      test $PGRESHARD_SHARD = main -o -e repaired
      psql -X1q -v ON_ERROR_STOP=1 -f migration.sql)");
  write_file(fleet.directory() / "migration.sql", R"(
      INSERT INTO plans VALUES (3, 'gold');
      INSERT INTO plans VALUES (1, 'free') ON CONFLICT DO NOTHING;
      UPDATE plans SET name = name || '!';
      INSERT INTO users (email, password) VALUES ('system', random()::text);
      UPDATE memberships SET user_id = (SELECT id FROM users WHERE email = 'system') WHERE user_id = 1;
      DELETE FROM users WHERE id = 1;
      INSERT INTO roles (name) VALUES ('auditor');
      INSERT INTO permissions (role_id, action) SELECT id, 'audit' FROM roles WHERE name = 'auditor';
      INSERT INTO grants (account_id, role_id) SELECT a.id, r.id FROM accounts a, roles r WHERE r.name = 'auditor';
      CREATE TABLE currencies (id serial PRIMARY KEY, code text, created_at timestamptz DEFAULT now());
      INSERT INTO currencies (code) VALUES ('EUR');)");

  fleet.expect(1, migration);
  fleet["main"].app().run("INSERT INTO users (email) VALUES ('signed up meanwhile')");
  // The stream would have deleted user 1 by now, and its membership with it.
  REQUIRE(wait_until([&] { return worker.has_event("migrate.deferred"); }));
  CHECK(fleet["s1"].count("memberships", "user_id = 1") == 1);
  write_file(fleet.directory() / "repaired", "");
  fleet.configure(SaasRules{.more_tables = "currencies: reference,"}.format_config());
  fleet.ok(migration);

  require_same_rows(fleet["main"], fleet["s1"], {"plans", "users", "currencies"});
  require_same_rows(fleet["main"], fleet["s1"], {"roles"}, "account_id IS NULL");
  require_same_rows(fleet["main"], fleet["s1"], {"permissions"}, "action = 'audit'");
  CHECK(fleet["s1"].count("memberships JOIN users u ON u.id = user_id", "email = 'system'") == 1);
  CHECK(fleet["s1"].count("grants JOIN roles r ON r.id = role_id", "name = 'auditor'") == 1);
  CHECK(try_write(fleet["s1"], "INSERT INTO plans VALUES (4, 'stale route')") == "RS001");
  CHECK(try_write(fleet["s1"], "INSERT INTO currencies (id) VALUES (2)") == "RS001");

  fleet["main"].app().run("INSERT INTO users (email) VALUES ('signed up later')");
  REQUIRE(wait_until([&] { return fleet["s1"].count("users", "email = 'signed up later'") == 1; }));
}

TEST_CASE("a backfill of a copy_referenced table passes") {
  const InstalledFleet fleet(
      {.schema = "CREATE TABLE blobs (digest text PRIMARY KEY);"
                 "CREATE TABLE files (id bigserial PRIMARY KEY, tenant_id bigint NOT NULL,"
                 "                    digest text REFERENCES blobs);"
                 "INSERT INTO blobs VALUES ('abc'); INSERT INTO files VALUES (DEFAULT, 1, 'abc')",
       .config = "tenant: {column: tenant_id}\ntables: {blobs: {local: copy_referenced}}\n"
                 "accept: {unique_per_shard: [all]}"});
  fleet.ok({"move", "1", "--to", "s1"});

  fleet.ok(build_sql_migration(
      "ALTER TABLE blobs ADD size int; UPDATE blobs SET size = length(digest)"));

  require_same_rows(fleet["main"], fleet["s1"], {"blobs"}, "size = 3");
  CHECK(try_write(fleet["s1"], "UPDATE blobs SET size = 4") == "RS004");
}

}  // namespace pgreshard::test
