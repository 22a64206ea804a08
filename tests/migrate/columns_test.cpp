#include "tests/migrate/scenario.hpp"

namespace pgreshard::test {
namespace {

FleetPlan make_narrow_column_plan() {
  return {.schema = R"(
            CREATE TABLE accounts (id serial PRIMARY KEY, name text);
            CREATE TABLE items (id bigserial PRIMARY KEY, account_id int NOT NULL REFERENCES accounts, n int);
            CREATE TABLE parts (id bigserial PRIMARY KEY, account_id int NOT NULL,
                                item_id bigint NOT NULL REFERENCES items);
            CREATE TABLE roles (id bigserial PRIMARY KEY, account_id int REFERENCES accounts);
            INSERT INTO accounts (name) VALUES ('one'), ('two');
            INSERT INTO items (account_id, n) VALUES (1, 0), (2, 0);
            INSERT INTO parts (account_id, item_id) VALUES (1, 1), (2, 2);
            INSERT INTO roles (account_id) VALUES (NULL), (1))",
          .config =
              "tenant: {table: accounts, column: account_id}\n"
              "tables: {roles: {column: account_id, nulls: reference}}\n"};
}

const std::string widening_migration = R"(
  UPDATE items SET n = n + 1;
  ALTER TABLE accounts ALTER id TYPE bigint;
  ALTER TABLE items ALTER COLUMN account_id TYPE bigint;
  ALTER TABLE roles ALTER account_id TYPE bigint;
  ALTER TABLE parts ALTER account_id TYPE bigint;
)";

// Tenant 1 is on s1, and tenant 2 on main. Each client keeps its plans between calls.
void check_fences(Client& on_main, Client& on_s1) {
  CHECK(on_main.sqlstate("UPDATE items SET n = n WHERE id = 1") == "RS001");
  CHECK(on_main.sqlstate("DELETE FROM roles WHERE id = 2") == "RS001");
  CHECK(on_main.sqlstate("UPDATE items SET n = n WHERE id = 2") == "");
  CHECK(on_s1.sqlstate("UPDATE items SET n = n WHERE id = 1") == "");
  CHECK(on_s1.sqlstate("INSERT INTO accounts VALUES (3, 'three')") == "RS001");
  CHECK(on_s1.sqlstate("INSERT INTO roles DEFAULT VALUES") == "RS001");
}

Rows list_fence_triggers(const Database& shard) {
  return shard.rows(
      "SELECT tgrelid::regclass, tgname, tgqual IS NULL FROM pg_trigger WHERE tgname ~ 'pgreshard' "
      "ORDER BY 1, 2");
}

}  // namespace

TEST_CASE("a tenant column is widened in a hold, and the fence holds throughout", "[I8]") {
  const InstalledFleet fleet(make_narrow_column_plan());
  fleet.ok({"move", "1", "--to", "s1"});
  const Rows triggers = list_fence_triggers(fleet["main"]);
  Client on_main = fleet["main"].app();
  Client on_s1 = fleet["s1"].app();
  write_file(fleet.directory() / "widen.sql", widening_migration);

  SECTION("by a script whose statements commit one by one") {
    const Arguments migration =
        build_migrate_arguments({"psql", "-Xq", "-v", "ON_ERROR_STOP=1", "--file=widen.sql"});
    for (const char* failpoint :
         {"migrate-fence-replaced", "migrate-shard-finished", "migrate-shard-finished"}) {
      fleet.kill_at(failpoint, migration);
      check_fences(on_main, on_s1);
    }
    CHECK_FALSE(fleet.ok(migration).has_event("migrate.fenced-column"));
  }
  SECTION("by a wrapper whose SQL is unknown, which only the operator repeats") {
    const Arguments migration = build_shell_migration("psql -X1q -v ON_ERROR_STOP=1 < widen.sql");
    CHECK(fleet.expect(1, migration).has_event("migrate.fenced-column"));
    fleet.ok(migration);
  }

  check_fences(on_main, on_s1);
  CHECK(list_fence_triggers(fleet["main"]) == triggers);
  CHECK(fleet["s1"].rows("SELECT pg_typeof(account_id), n FROM items") == Rows{{"bigint", "1"}});
  fleet.ok({"rollback", "1"});
  fleet.ok({"verify"});
}

TEST_CASE("a tenant column is renamed, and another is dropped, in mid-move", "[I8]") {
  InstalledFleet fleet(make_narrow_column_plan());
  fleet.ok({"move", "1", "--to", "s1"});
  fleet.ok({"move", "2", "--to", "s1", "--until", "verify"});
  const Arguments migration = build_sql_migration(R"(
      ALTER TABLE items RENAME account_id TO owner_id;
      ALTER TABLE parts DROP COLUMN account_id;
      UPDATE parts SET item_id = item_id)");
  Client on_main = fleet["main"].app();
  Client on_s1 = fleet["s1"].app();

  fleet.kill_at("migrate-shard-finished", migration);
  check_fences(on_main, on_s1);
  CHECK(on_main.sqlstate("DELETE FROM parts WHERE id = 1") == "RS002");

  fleet.configure(
      "tenant: {table: accounts, column: account_id}\ntables: {items: {column: owner_id}, "
      "parts: {via: items}, roles: {column: account_id, nulls: reference}}\n");
  fleet.ok(migration);
  check_fences(on_main, on_s1);
  CHECK(on_main.sqlstate("DELETE FROM parts WHERE id = 1") == "RS001");
  CHECK(on_main.sqlstate("INSERT INTO parts (item_id) VALUES (2)") == "");
  fleet.ok({"cutover", "2"});
  require_same_rows(fleet["main"], fleet["s1"], {"items", "parts"});
  fleet.ok({"cleanup", "1", "--now"});
}

TEST_CASE("the key of a published table is replaced in mid-move") {
  const InstalledFleet fleet(make_narrow_column_plan());
  fleet.ok({"move", "1", "--to", "s1", "--until", "verify"});

  fleet.ok(build_sql_migration(R"(
      ALTER TABLE parts ADD code uuid;
      ALTER TABLE parts DROP CONSTRAINT parts_pkey;
      UPDATE parts SET code = gen_random_uuid();
      ALTER TABLE parts ADD PRIMARY KEY (account_id, code, id))"));

  fleet.ok({"cutover", "1"});
  require_same_rows(fleet["main"], fleet["s1"], {"parts"}, "account_id = 1");
}

}  // namespace pgreshard::test
