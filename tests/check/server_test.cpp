#include "tests/check/findings.hpp"

namespace pgreshard::test {
namespace {

constexpr const char* one_table = "CREATE TABLE notes (tenant_id int PRIMARY KEY);";

}  // namespace

using Catch::Contains;

TEST_CASE("the remedies for missing rights are SQL that grants them", "[A12]") {
  Server server;
  const Fleet fleet({.schema = one_table, .shards = {{"main", "", &server}, {"s1", "", &server}}});
  fleet["main"].admin().run(fmt::format(R"(
    CREATE SCHEMA theirs;
    CREATE TABLE theirs.secrets (tenant_id int PRIMARY KEY);
    ALTER TABLE notes ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
    ALTER ROLE reshard NOREPLICATION;
    REVOKE pg_read_all_stats FROM reshard;
    REVOKE SET ON PARAMETER session_replication_role FROM reshard;
    REVOKE CREATE ON DATABASE {} FROM reshard)",
                                        fleet["main"].name()));
  fleet["s1"].admin().run("REVOKE CREATE ON SCHEMA public FROM reshard");

  const CheckReport report(fleet);
  CHECK_THAT(report.found("rights"), Contains("REPLICATION") && Contains("pg_read_all_stats") &&
                                         Contains("session_replication_role") &&
                                         Contains("CREATE on the database") &&
                                         Contains("ownership of theirs.secrets") &&
                                         Contains("CREATE on the schema public"));
  CHECK_THAT(report.found("row-security"), Contains("main: ") && Contains("s1: "));

  for (const auto& problem : report.problems()) {
    if (problem["check"] == "rights" || problem["check"] == "row-security") {
      fleet[problem["object"]].admin().run(problem["remedy"]);
    }
  }
  fleet.ok({"check"});
}

TEST_CASE("a source that would take a move's stream for its synchronous standby is refused") {
  Server server;
  const InstalledFleet fleet({.schema = one_table + std::string("INSERT INTO notes VALUES (1)"),
                              .shards = {{"main", "", &server}, {"s1"}}});
  server.restart("synchronous_standby_names = 'ANY 1 (*)'");
  CHECK(fleet.expect(1, {"move", "1", "--to", "s1"}).has_problem("server-settings"));
  server.restart("synchronous_standby_names = ''");
}

TEST_CASE("a server that cannot decode, or does not answer, is a problem") {
  Server server("wal_level = replica\nmax_replication_slots = 0");
  const Fleet fleet({.schema = one_table, .shards = {{"main"}, {"s1", "", &server}}});
  CHECK_THAT(CheckReport(fleet).found("server-settings"),
             Contains("wal_level = logical") && Contains("max_replication_slots"));

  server.stop();
  const CheckReport report(fleet);
  CHECK(report.code() == 1);
  CHECK_THAT(report.found("connection"), Contains("s1"));
}

TEST_CASE("two names for one database are refused, two databases of a server are not", "[C15]") {
  const Fleet fleet({.schema = one_table, .shards = {{"main"}, {"s1", "", &Server::shared()}}});
  fleet.ok({"check"});

  write_file(fleet.directory() / "pgreshard.yaml",
             fmt::format("shards: {{main: {{url: '{0}'}}, twin: {{url: '{0}'}}}}\n"
                         "tenant: {{column: tenant_id}}",
                         fleet["main"].url()));
  CHECK_THAT(CheckReport(fleet).found("same-database"),
             Contains("twin: is the same database as main"));
}

TEST_CASE("another consumer of changes must be accepted") {
  Fleet fleet({.schema = one_table});
  fleet["main"].run("SELECT pg_create_logical_replication_slot('warehouse', 'pgoutput')");
  CHECK_THAT(CheckReport(fleet).found("consumers"), Contains("warehouse"));

  fleet.configure("tenant: {column: tenant_id}\naccept: {slots: [warehouse]}");
  fleet.ok({"check"});
}

TEST_CASE("an extension that install cannot create is named") {
  const Fleet fleet({.schema = one_table});
  fleet["main"].admin().run("CREATE EXTENSION citext; CREATE EXTENSION pageinspect");
  CHECK_THAT(CheckReport(fleet).found("extensions"),
             Contains("CREATE EXTENSION pageinspect ") && !Contains("citext"));
}

}  // namespace pgreshard::test
