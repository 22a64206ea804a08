#include "tests/support/harness.hpp"

namespace pgreshard::test {
namespace {

const Arguments move_to_s1{"move", "1", "--to", "s1"};
constexpr const char* retry_advice = "Nothing is lost";

void check_is_permanent(const Outcome& outcome) {
  CHECK(outcome.json().at("problems").at(0).at("remedy") != "");
  // verify lists its problems in a result, and not in an error.
  CHECK((outcome.json().contains("compared") || outcome.json().at("retryable") == false));
  CHECK_FALSE(outcome.output_contains(retry_advice));
}

}  // namespace

TEST_CASE("a rejected login exits 1, and a server that is down exits 3", "[F15]") {
  Server server;
  const InstalledFleet fleet(
      {.schema = make_ledger_schema(), .shards = {{"main", "", &server}, {"s1"}}});

  SECTION("the role may not log in") {
    server.admin().run("ALTER ROLE reshard NOLOGIN");
    check_is_permanent(fleet.expect_error(1, "connection.rejected", move_to_s1));
  }
  SECTION("the database does not exist") {
    server.admin().run(fmt::format("ALTER DATABASE {} RENAME TO renamed", fleet["main"].name()));
    check_is_permanent(fleet.expect_error(1, "connection.rejected", move_to_s1));
    server.admin().run(fmt::format("ALTER DATABASE renamed RENAME TO {}", fleet["main"].name()));
  }
  SECTION("the TLS options cannot be met") {
    for (const char* mode : {"require", "requre"}) {
      const Outcome outcome = fleet.run({"status", "--json"}, {{"PGSSLMODE", mode}});
      CHECK(outcome.code == 1);
      CHECK(outcome.json().at("code") == "connection.rejected");
    }
  }
  SECTION("the role has no free connection") {
    server.admin().run("ALTER ROLE reshard CONNECTION LIMIT 0");
    fleet.expect_error(3, "connection.unreachable", move_to_s1);
  }
  SECTION("the server is down") {
    server.stop();
    const Outcome outcome = fleet.expect_error(3, "connection.unreachable", move_to_s1);
    CHECK(outcome.json().at("retryable") == true);
    CHECK(outcome.output_contains(retry_advice));
  }
}

TEST_CASE("a permanent SQL error exits 1 with its SQLSTATE, in every kind of command", "[F15]") {
  const InstalledFleet fleet({.schema = make_ledger_schema()});
  write_file(fleet.directory() / "plan.yaml",
             "version: 1\nmoves: [{from: main, to: s1, tenants: [1]}]\n");
  fleet["s1"].run("REVOKE ALL ON pgreshard.copies FROM reshard");
  for (const Arguments& command : {move_to_s1, Arguments{"apply", "plan.yaml"}}) {
    check_is_permanent(fleet.expect_error(1, "sql.42501", command));
  }
  fleet["s1"].run("REVOKE ALL ON pgreshard.guards FROM reshard");
  for (const Arguments& command :
       {Arguments{"verify"}, Arguments{"query", "SELECT count(*) FROM entries"}}) {
    check_is_permanent(fleet.expect_error(1, "sql.42501", command));
  }

  fleet["s1"].run("GRANT ALL ON pgreshard.guards, pgreshard.copies TO reshard");
  fleet.ok(move_to_s1);
}

TEST_CASE("a missing program exits 1", "[F15]") {
  const Fleet fleet({.schema = make_ledger_schema()});
  const Outcome outcome = fleet.run({"install", "--json"}, {{"PATH", fleet.directory()}});
  CHECK(outcome.code == 1);
  CHECK(outcome.json().at("code") == "program.cannot-run");
  // verify lists its problems in a result, and not in an error.
  CHECK((outcome.json().contains("compared") || outcome.json().at("retryable") == false));
  check_is_permanent(outcome);
}

TEST_CASE("the configuration can be a pipe") {
  const Fleet fleet({.schema = make_ledger_schema()});
  for (const char* command : {"install", "verify"}) {
    CHECK(Process({.command = {"bash", "-c", R"("$0" "$1" -c <(cat pgreshard.yaml))",
                               get_binary_path(), command},
                   .directory = fleet.directory()})
              .wait()
              .code == 0);
  }
}

TEST_CASE("an invalid command line and an invalid configuration exit 2 with different codes") {
  Fleet fleet({.schema = make_ledger_schema()});
  fleet.expect_error(2, "usage", {"move", "1"});
  fleet.configure("tenant: {colunm: tenant_id}");
  fleet.expect_error(2, "config", move_to_s1);
}

}  // namespace pgreshard::test
