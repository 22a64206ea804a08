#include "tests/install/scenario.hpp"

namespace pgreshard::test {
namespace {

// Any DDL that fires it fails, so a command that succeeds has not fired it.
void forbid_ddl(const Database& database, const std::string& mode = "") {
  database.admin().run(fmt::format(R"(
      CREATE FUNCTION pg_catalog.forbid_ddl() RETURNS event_trigger LANGUAGE plpgsql
      AS 'BEGIN RAISE ''% is forbidden'', tg_tag; END';
      CREATE EVENT TRIGGER "No DDL" ON ddl_command_start EXECUTE FUNCTION forbid_ddl();
      ALTER EVENT TRIGGER "No DDL" ENABLE {})",
                                   mode));
}

}  // namespace

TEST_CASE("no command fires the application's event triggers", "[F1]") {
  const Database directory;
  const Database mirror(Server::shared(2));
  const Fleet fleet(
      {.schema = make_ledger_schema(3, 2000) + "ALTER SEQUENCE entries_id_seq CACHE 20",
       .config = fmt::format("tenant: {{column: tenant_id}}\nmove: {{chunk_size: 64kB}}\n"
                             "directory: {{url: \"{}\"}}",
                             directory.url())});
  for (const Database* database : {&fleet["main"], &fleet["s1"], &directory, &mirror}) {
    forbid_ddl(*database);
  }

  fleet.ok({"install"});
  fleet.ok({"move", "1", "--to", "s1"});
  fleet.ok({"query", "SELECT count(*) FROM entries"});
  fleet.ok({"mirror", "--to", mirror.url(), "--once"});
  fleet.ok({"mirror", "--stop"});
  fleet.ok({"rollback", "1"});
  fleet.ok({"cleanup", "--now"});
  // The directory's own triggers have kept working.
  CHECK(directory.count("pgreshard.history", "stage = 'hold'") > 0);
  fleet.ok({"uninstall", "--drop-fences"});

  CHECK(fleet["main"].owner().sqlstate("CREATE TABLE mine ()") == "P0001");
}

TEST_CASE("an event trigger that cannot be silenced needs a decision", "[F1]") {
  const Database directory;
  Fleet fleet({.schema = make_ledger_schema()});
  const std::string config =
      fmt::format("tenant: {{column: tenant_id}}\ndirectory: {{url: \"{}\"}}\n", directory.url());
  fleet.configure(config);
  const auto [mode, is_on_directory] =
      GENERATE(table<std::string, bool>({{"ALWAYS", false}, {"REPLICA", true}}));
  const Database& database = is_on_directory ? directory : fleet["s1"];
  forbid_ddl(database, mode);

  const Outcome refusal = fleet.expect(1, {"install", "--json"});
  CHECK(fleet["main"].count("pg_namespace", "nspname = 'pgreshard'") == 0);
  REQUIRE(refusal.get_error_codes() == std::set<std::string>{"triggers.event-trigger"});

  fleet.configure(config + "accept: {triggers: [No DDL]}");
  // Once it is accepted, this trigger rejects the schema that s1 is to get.
  CHECK(fleet.run({"check", "--json"}).get_error_codes() ==
        (is_on_directory ? std::set<std::string>{} : std::set<std::string>{"schema"}));

  fleet.configure(config);
  database.admin().run(get_remedy_sql(get_check_errors(fleet).at(0)));
  fleet.ok({"install"});
}

TEST_CASE("a directory's role that may not silence its event triggers is refused", "[F1]") {
  Server server;
  server.admin().run("REVOKE SET ON PARAMETER session_replication_role FROM reshard");
  const Database directory(server);
  const Fleet fleet(
      {.schema = make_ledger_schema(),
       .config = fmt::format("tenant: {{column: tenant_id}}\ndirectory: {{url: \"{}\"}}",
                             directory.url())});
  fleet.ok({"check"});
  forbid_ddl(directory);

  fleet.expect_error(1, "triggers.event-trigger-not-silenced", {"install"});
  directory.admin().run(get_remedy_sql(get_check_errors(fleet).at(0)));
  fleet.ok({"install"});
}

}  // namespace pgreshard::test
