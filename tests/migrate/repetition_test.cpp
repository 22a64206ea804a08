#include "tests/migrate/scenario.hpp"

namespace pgreshard::test {
namespace {

const std::string increment_scores = "UPDATE memos SET score = score + 1";
const std::string command_sessions = "datname = current_database() AND query ~ '^UPDATE memos'";

std::string read_scores(const Database& shard) {
  return shard.rows("SELECT string_agg(DISTINCT score::text, ',') FROM memos").at(0).at(0);
}

}  // namespace

TEST_CASE("psql is not applied twice after a kill", "[I7]") {
  const InstalledFleet fleet(make_migration_plan());

  SECTION("the outcome of its transaction is looked up") {
    const Arguments migration =
        build_sql_migration(increment_scores + "; SELECT pg_advisory_xact_lock(18)");
    const auto wait_for_transaction_id = [&] {
      REQUIRE(wait_until([&] {
        return fleet["main"].count("pgreshard.schema_migration",
                                   "state #>> '{started_targets,main}' <> ''") == 1;
      }));
    };
    Client blocker = fleet["main"].admin();
    blocker.run("SELECT pg_advisory_lock(18)");
    Process aborted = fleet.start(migration);
    wait_for_transaction_id();
    aborted.kill();
    REQUIRE(
        wait_until([&] { return fleet["main"].count("pg_stat_activity", command_sessions) == 0; }));
    CHECK(fleet.ok(build_migrate_arguments({migration.begin() + 3, migration.end()}, {"--dry-run"}))
              .output_contains("main"));

    const std::string state =
        "SELECT state #>> '{started_targets,main}' FROM pgreshard.schema_migration";
    const Rows aborted_id = fleet["main"].rows(state);
    Process committed =
        fleet.start(migration, {{"PGRESHARD_FAILPOINT", "migrate-command-exited:kill-host:1"}});
    REQUIRE(wait_until([&] { return fleet["main"].rows(state) != aborted_id; }));
    wait_for_transaction_id();
    blocker.run("SELECT pg_advisory_unlock(18)");
    REQUIRE(committed.wait().code == killed_code);
    CHECK(format_target_statuses(fleet.ok(migration)) == "main=done-earlier s1=done");
    CHECK(read_scores(fleet["main"]) == "2");
  }
  SECTION("an unknown outcome needs the operator") {
    const Arguments command{"env", "psql", "-Xqc", increment_scores};
    fleet.kill_at("migrate-command-exited", build_migrate_arguments(command));
    CHECK(fleet.expect(1, build_migrate_arguments(command)).get_error_codes() ==
          std::set<std::string>{"migrate.outcome-unknown"});
    fleet.expect(2, build_migrate_arguments(command, {"--rerun", "s9"}));
    CHECK(read_scores(fleet["main"]) == "2");

    fleet.kill_at("migrate-command-exited", build_migrate_arguments(command, {"--rerun", "main"}));
    CHECK(format_target_statuses(fleet.ok(build_migrate_arguments(
              command, {"--assume-done", "main"}))) == "main=done-earlier s1=done");
    CHECK(read_scores(fleet["main"]) == "3");
  }
  SECTION("a grandchild and its backend end with migrate") {
    Process migration = fleet.start(build_shell_migration(
        fmt::format("psql -Xc '{}; SELECT pg_sleep(600)'; true", increment_scores)));
    REQUIRE(
        wait_until([&] { return fleet["main"].count("pg_stat_activity", command_sessions) == 1; }));
    migration.kill();
    REQUIRE(
        wait_until([&] { return fleet["main"].count("pg_stat_activity", command_sessions) == 0; }));
    CHECK(read_scores(fleet["main"]) == "1");
  }
}

TEST_CASE("a script with a ledger needs no option after a kill", "[I7]") {
  const InstalledFleet fleet(
      {.schema = make_migration_plan().schema + "CREATE TABLE versions (id int PRIMARY KEY);",
       .config = "tenant: {column: tenant_id}\n"
                 "tables: {memos: {via: entries}, versions: {local: seed}}\n"});
  const Arguments migration = build_sql_migration(
      fmt::format("DO $$ BEGIN INSERT INTO versions VALUES (1) ON CONFLICT DO NOTHING; "
                  "IF FOUND THEN {}; END IF; END $$",
                  increment_scores));
  fleet.kill_at("migrate-command-exited", migration);
  fleet.ok(migration);
  CHECK(read_scores(fleet["main"]) == "2");
}

TEST_CASE("a psql command that commits in parts is not retried", "[I8]") {
  const InstalledFleet fleet(make_migration_plan());
  const std::string failure = "DO $$ BEGIN RAISE 'column used in a trigger definition'; END $$";
  write_file(fleet.directory() / "script.sql", increment_scores + ";" + failure);
  int expected_score = 1;
  for (const Arguments& command : std::vector<Arguments>{
           {"psql", "-Xq", "-c", increment_scores, "-c", failure},
           {"psql", "-Xqc", "BEGIN;" + increment_scores + "; COMMIT;" + failure},
           {"sh", "-c", "psql -Xq -v ON_ERROR_STOP=1 -f script.sql"},
           {"env", "psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-f", "script.sql"}}) {
    CAPTURE(command);
    CHECK(fleet.expect(1, build_migrate_arguments(command)).has_event("migrate.fenced-column"));
    CHECK(read_scores(fleet["main"]) == std::to_string(++expected_score));
  }
}

TEST_CASE("a script that changes while its migration is unfinished needs the operator") {
  const InstalledFleet fleet(make_migration_plan());
  const Arguments command{"psql", "-X1q", "-f", "script.sql", "-o", "output.log"};
  const std::set<std::string> expected_codes{"migrate.input-changed"};
  write_file(fleet.directory() / "script.sql", increment_scores);
  fleet.kill_at("migrate-reconciled", build_migrate_arguments(command));

  // The table needs a rule, so this run resumes the moves but stays unfinished.
  write_file(fleet.directory() / "script.sql",
             increment_scores + "; CREATE TABLE codes (code text)");
  CHECK(fleet.expect(1, build_migrate_arguments(command)).get_error_codes() == expected_codes);
  CHECK(read_scores(fleet["main"]) == "2");
  CHECK(format_target_statuses(fleet.expect(
            1, build_migrate_arguments(command, {"--rerun", "main,s1"}))) == "main=done s1=done");

  write_file(fleet.directory() / "script.sql", "-- A comment.\n" + increment_scores);
  CHECK(fleet.expect(1, build_migrate_arguments(command)).get_error_codes() == expected_codes);
  CHECK(read_scores(fleet["main"]) == "3");
}

}  // namespace pgreshard::test
