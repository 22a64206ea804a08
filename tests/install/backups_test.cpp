#include "tests/install/scenario.hpp"

namespace pgreshard::test {
namespace {

const std::string backed_up_schema = make_ledger_schema() + R"(
CREATE TABLE notes (entry bigint REFERENCES entries, day int, PRIMARY KEY (entry, day))
  PARTITION BY LIST (day);
CREATE TABLE notes_1 PARTITION OF notes FOR VALUES IN (1);
INSERT INTO notes SELECT id, 1 FROM entries;
)";

struct BackedUpFleet : Fleet {
  explicit BackedUpFleet(Server& server, const std::string& more_config = "")
      : Fleet(
            {.schema = backed_up_schema,
             .config =
                 "tenant: {column: tenant_id}\ntables: {notes: {via: entries}}\n" + more_config,
             .shards = {{.name = "main", .server = &server}, {.name = "s1", .server = &server}}}) {
    assign_roles((*this)["main"]);
    assign_roles((*this)["s1"]);
  }
};

void require_backups_work(const Database& database) {
  for (const char* role : {"dba", "backup_grants", "backup_all"}) {
    REQUIRE_NOTHROW(create_backup(database, role));
  }
  const Database restored(database.server());
  assign_roles(restored);
  // The grants on schema public are the database owner's, and the new database has them already.
  REQUIRE_NOTHROW(restore_backup(create_backup(database, "shop_owner"), restored, "dba"));
  require_same_rows(database, restored, {"entries", "notes"});
}

// Those of our tables and sequences on which `role` has one of `privileges`.
std::vector<std::string> find_accessible_tables(const Database& database, const std::string& role,
                                                const std::string& privileges = "SELECT") {
  return database.admin().column(
      fmt::format("SELECT relname FROM pg_class WHERE relnamespace = 'pgreshard'::regnamespace AND "
                  "relkind <> 'i'"
                  " AND has_table_privilege('{}', oid, '{}') ORDER BY 1",
                  role, privileges));
}

const std::vector<std::string> public_tables{"routes", "splits"};

std::string try_stale_write(const Fleet& fleet) {
  return fleet["main"].app().sqlstate("UPDATE accounts SET balance = 0 WHERE tenant_id = 1");
}

}  // namespace

TEST_CASE("backups are made and restored as before, at each stage of a move", "[F1]") {
  ServerWithRoles server;
  const BackedUpFleet fleet(server);
  require_backups_work(fleet["main"]);

  fleet.ok({"install"});
  require_backups_work(fleet["main"]);

  fleet.ok({"move", "1", "--to", "s1", "--until", "replay"});
  REQUIRE(fleet["main"].count("pg_publication") > 0);
  require_backups_work(fleet["main"]);
  require_backups_work(fleet["s1"]);

  fleet.ok({"move", "1", "--to", "s1"});
  require_backups_work(fleet["main"]);
  require_backups_work(fleet["s1"]);
  fleet.ok({"check"});

  const Database mirror(server);
  assign_roles(mirror);
  fleet.ok({"mirror", "--to", mirror.url(), "--once"});
  require_backups_work(mirror);
}

TEST_CASE("a backup of some schemas, or of the data alone, restores", "[F1]") {
  ServerWithRoles server;
  const BackedUpFleet fleet(server);
  fleet.ok({"install"});
  const Database restored(server);
  assign_roles(restored);

  SECTION("schemas public and pgreshard") {
    restored.admin().run("DROP SCHEMA public");
    restore_backup(
        create_backup(fleet["main"], "backup_grants", {"-n", "public", "-n", "pgreshard"}),
        restored, "dba", {"--no-owner"});
  }
  SECTION("the data, through the fence") {
    restore_backup(create_backup(fleet["main"], "backup_grants", {"--schema-only"}), restored,
                   "dba");
    restore_backup(create_backup(fleet["main"], "backup_grants", {"--data-only"}), restored, "dba");
  }
  require_same_rows(fleet["main"], restored, {"entries", "notes"});
}

TEST_CASE("a separate directory can be backed up by its owner and by home's backup roles", "[F1]") {
  ServerWithRoles server;
  const Database directory(server);
  assign_roles(directory);
  const BackedUpFleet fleet(server, fmt::format("directory: {{url: \"{}\"}}", directory.url()));
  fleet.ok({"install"});

  for (const char* role : {"dba", "shop_owner", "backup_grants", "backup_all"}) {
    CHECK_NOTHROW(create_backup(directory, role));
  }
  CHECK(find_accessible_tables(directory, "analyst") == public_tables);
  fleet.ok({"check"});
}

TEST_CASE("only a role that can read every tenant row can read our tables", "[F1]") {
  ServerWithRoles server;
  const BackedUpFleet fleet(server);
  Client admin = fleet["main"].admin();
  admin.run("GRANT SELECT ON accounts, drafts, notes TO analyst");
  fleet.ok({"install"});
  REQUIRE_NOTHROW(create_backup(fleet["main"], "backup_grants"));
  CHECK(find_accessible_tables(fleet["main"], "analyst") == public_tables);

  admin.run(R"(
      ALTER TABLE entries ENABLE ROW LEVEL SECURITY;
      CREATE POLICY of_one_tenant ON entries TO app USING (tenant_id = 1);
      CREATE POLICY everything ON entries FOR SELECT TO backup_grants USING (true);
      GRANT SELECT ON pgreshard.moves TO analyst)");
  fleet["s1"].run(
      "ALTER TABLE entries ENABLE ROW LEVEL SECURITY;"
      "CREATE POLICY of_one_tenant ON entries TO app USING (tenant_id = 1);"
      "CREATE POLICY everything ON entries FOR SELECT TO backup_grants USING (true)");
  fleet.expect_error(1, "privileges.outdated", {"check"});
  fleet.ok({"install"});

  CHECK(find_accessible_tables(fleet["main"], "app") == public_tables);
  CHECK(find_accessible_tables(fleet["main"], "analyst") ==
        std::vector<std::string>{"moves", "routes", "splits"});
  CHECK_NOTHROW(create_backup(fleet["main"], "backup_grants", {"--enable-row-security"}));
  fleet.ok({"check"});
}

TEST_CASE("default privileges neither break the fence nor open our objects", "[F1]") {
  ServerWithRoles server;
  const BackedUpFleet fleet(server);
  for (const char* shard : {"main", "s1"}) {
    fleet[shard].run(R"(
        ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC;
        ALTER DEFAULT PRIVILEGES REVOKE USAGE ON TYPES FROM PUBLIC;
        ALTER DEFAULT PRIVILEGES GRANT ALL ON FUNCTIONS TO analyst WITH GRANT OPTION;
        ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO analyst WITH GRANT OPTION;
        ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO PUBLIC;
        ALTER DEFAULT PRIVILEGES GRANT ALL ON SEQUENCES TO analyst;
        ALTER DEFAULT PRIVILEGES GRANT ALL ON SCHEMAS TO analyst)");
  }
  fleet.ok({"install"});
  fleet.ok({"move", "1", "--to", "s1"});

  CHECK(find_accessible_tables(fleet["main"], "analyst") == public_tables);
  CHECK(
      find_accessible_tables(fleet["main"], "analyst", "INSERT, UPDATE, DELETE, TRIGGER").empty());
  Client analyst(fleet["main"].url("analyst"));
  CHECK(analyst.sqlstate("CREATE TABLE pgreshard.mine ()") == "42501");
  CHECK(analyst.column("SELECT proname FROM pg_proc WHERE pronamespace = 'pgreshard'::regnamespace"
                       " AND proname ~ '^(begin_write|fresh_epoch|fence_[0-9a-f]{16})$'"
                       " AND has_function_privilege(oid, 'EXECUTE')") ==
        std::vector<std::string>());
  CHECK(try_stale_write(fleet) == "RS001");
  CHECK(fleet["main"].app().sqlstate("DELETE FROM notes") == "RS001");
  CHECK(fleet["s1"].app().sqlstate("DELETE FROM notes; UPDATE accounts SET balance = 0") == "");
}

TEST_CASE("install restores our grants and revokes after a restore without ACLs", "[F1]") {
  ServerWithRoles server;
  const BackedUpFleet fleet(server);
  fleet.ok({"install"});
  fleet.ok({"move", "1", "--to", "s1"});
  const auto archive = create_backup(fleet["main"], admin_role);
  fleet["main"].admin().run(
      "DROP SCHEMA pgreshard CASCADE; DROP TABLE notes, drafts, entries, accounts");
  restore_backup(archive, fleet["main"], admin_role, {"--no-acl"});
  fleet["main"].admin().run("GRANT ALL ON ALL TABLES IN SCHEMA public TO app");
  const auto can_begin_write = [&] {
    return fleet["main"].value(
        "SELECT has_function_privilege('app', 'pgreshard.begin_write'::regproc, 'EXECUTE')");
  };
  REQUIRE(try_stale_write(fleet) == "42501");
  REQUIRE(can_begin_write() == "t");

  fleet.ok({"install"});

  CHECK(try_stale_write(fleet) == "RS001");
  CHECK(can_begin_write() == "f");
  CHECK(fleet["main"].app().value("SELECT write_shard FROM pgreshard.routes WHERE tenant = '1'") ==
        "s1");
}

TEST_CASE("each owner of a fenced table can add a partition to it", "[F1]") {
  ServerWithRoles server;
  const BackedUpFleet fleet(server);
  server.admin().run("GRANT analyst TO reshard");
  for (const char* shard : {"main", "s1"}) {
    fleet[shard].admin().run("GRANT CREATE ON SCHEMA public TO analyst");
  }
  fleet["main"].admin().run(
      "ALTER TABLE notes OWNER TO analyst; ALTER TABLE notes_1 OWNER TO analyst");
  fleet.ok({"install"});

  CHECK(Client(fleet["main"].url("analyst"))
            .sqlstate("CREATE TABLE notes_2 PARTITION OF notes FOR VALUES IN (2)") == "");
  CHECK(fleet["main"].app().sqlstate("INSERT INTO notes VALUES (1, 2)") == "");
}

TEST_CASE("install repairs the backups of a fleet that release 0.2.0 installed", "[F1]") {
  ServerWithRoles server;
  const Fleet fleet(
      {.schema = "SELECT",
       .shards = {{.name = "main", .server = &server}, {.name = "s1", .server = &server}}});
  for (const std::string shard : {"main", "s1"}) {
    run_checked({.command = {get_postgres_program("psql"), "--no-psqlrc", "--set=ON_ERROR_STOP=1",
                             "--file", get_source_path("tests/formats/format2/" + shard + ".sql"),
                             fleet[shard].url(admin_role)}});
    fleet[shard].admin().run(
        "GRANT SELECT ON ALL TABLES IN SCHEMA public TO backup_grants;"
        "GRANT SELECT ON ALL SEQUENCES IN SCHEMA public TO backup_grants");
    REQUIRE_THROWS(create_backup(fleet[shard], "backup_grants"));
  }
  fleet.ok({"install"});
  for (const char* shard : {"main", "s1"}) {
    CHECK_NOTHROW(create_backup(fleet[shard], "backup_grants"));
  }
}

}  // namespace pgreshard::test
