#include "tests/support/harness.hpp"

namespace pgreshard::test {
namespace {

constexpr const char* fenced_write =
    "UPDATE accounts SET tenant_id = tenant_id WHERE tenant_id = 1";

}  // namespace

TEST_CASE("the application can change nothing of ours, whatever the default privileges say") {
  const Fleet fleet({.schema = make_ledger_schema()});
  for (const char* shard : {"main", "s1"}) {
    fleet[shard].run(
        "ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO app;"
        "ALTER DEFAULT PRIVILEGES GRANT ALL ON SEQUENCES TO app;"
        "ALTER DEFAULT PRIVILEGES GRANT ALL ON SCHEMAS TO app");
  }
  fleet.ok({"install"});
  fleet.ok({"move", "1", "--to", "s1"});

  for (const char* shard : {"main", "s1"}) {
    Client app = fleet[shard].app();
    CHECK(app.column(R"(
        SELECT relname FROM pg_class WHERE relnamespace = 'pgreshard'::regnamespace
        AND CASE relkind WHEN 'S' THEN has_sequence_privilege(oid, 'USAGE, UPDATE')
            ELSE has_table_privilege(oid, 'INSERT, UPDATE, DELETE, TRUNCATE, TRIGGER') END)") ==
          std::vector<std::string>());
    CHECK(app.sqlstate("CREATE TABLE pgreshard.mine ()") == "42501");
    for (const char* call : {"set_guards('{1}', '{away,open}', 'armed', 1000, NULL, NULL)",
                             "arm_guards('{1}', 1000, 1)", "close_guards('{1}', 1000, 1, now())",
                             "begin_write(1, 1, 'copy', '{1}')"}) {
      CHECK(app.sqlstate(fmt::format("SELECT pgreshard.{}", call)) == "42501");
    }
  }
  Client app = fleet["main"].app();
  CHECK(app.sqlstate("SELECT pgreshard.begin_attempt('{1}', 's1')") == "42501");
  CHECK(app.sqlstate("SELECT pgreshard.commit_attempt('{1}', 1, 'main')") == "42501");
  CHECK(app.sqlstate("UPDATE pgreshard.routes SET write_shard = 'main'") == "42501");
  CHECK(app.value("SELECT write_shard FROM pgreshard.route('1')") == "s1");
  CHECK(app.sqlstate(fenced_write) == "RS001");
}

TEST_CASE("no setting that the application may change defeats the fence or a pin") {
  const InstalledFleet fleet({.schema = make_ledger_schema()});
  fleet.ok({"move", "1", "--to", "s1"});

  // Any role may set a custom setting. One bounds a pin's wait, and the other needs a secret.
  CHECK(fleet["main"].rows(R"(
      SELECT proname, setting[1]
      FROM pg_proc, regexp_matches(pg_get_functiondef(oid), 'current_setting\(''(\w+\.\w+)', 'g') setting
      WHERE pronamespace = 'pgreshard'::regnamespace ORDER BY 1)") ==
        Rows{{"is_migration", "pgreshard.migration_token"}, {"pin", "pgreshard.pin_timeout"}});
  CHECK(fleet["main"].rows(R"(
      SELECT proname FROM pg_proc WHERE pronamespace = 'pgreshard'::regnamespace
      AND prosecdef AND coalesce(proconfig::text, '') !~ 'search_path')") == Rows());

  Client app = fleet["main"].app();
  CHECK(app.sqlstate("SET session_replication_role = replica") == "42501");
  CHECK(app.sqlstate("ALTER TABLE accounts DISABLE TRIGGER USER") == "42501");
  app.run(
      "CREATE TEMP TABLE guards AS SELECT '1' AS tenant, 'open' AS state;"
      "SET search_path = pg_temp, public; SET application_name = pgreshard");
  CHECK(app.sqlstate(fenced_write) == "RS001");
  CHECK(app.sqlstate("SELECT pgreshard.pin_tenant('1')") == "RS001");

  // Tenant 1 is away, and tenant 2 is in a pause.
  fleet.kill_at("cutover-closed", {"move", "2", "--to", "s1"});
  std::vector<std::string> assignments = app.column(R"(
      SELECT format('SET LOCAL %s = %L', name, value)
      FROM pg_settings, unnest(coalesce(enumvals, '{on,off}')) value
      WHERE context = 'user' AND vartype IN ('bool', 'enum') AND value <> setting
        AND name !~ '^(debug_|jit_dump|trace_|client_min_messages|exit_on_error)')");
  REQUIRE(assignments.size() > 50);
  for (const char* timeout : {"0", "-1 day", "never", "1 ms"}) {
    assignments.push_back("SET LOCAL pgreshard.pin_timeout = " + literal(timeout));
  }
  app.run("SET pgreshard.pin_timeout = 0");
  for (const std::string& assignment : assignments) {
    for (const char* statement :
         {fenced_write, "UPDATE accounts SET tenant_id = tenant_id WHERE tenant_id = 2",
          "SELECT pgreshard.pin_tenant('1')", "SELECT pgreshard.pin_reads('1')",
          "SELECT pgreshard.pin_tenant('2')", "SELECT pgreshard.pin_reads('2')"}) {
      INFO(assignment << "; " << statement);
      app.run("BEGIN; " + assignment);
      CHECK(app.sqlstate(statement) != "");
      app.run("ROLLBACK");
    }
  }
}

}  // namespace pgreshard::test
