#include "tests/migrate/scenario.hpp"

namespace pgreshard::test {
namespace {

const std::string write_of_tenant_1 = "UPDATE accounts SET balance = 0 WHERE tenant_id = 1";

// Stops on `shard` until the file `continue` exists, after it has written its URL to the file
// `url`.
std::string build_pause_script(const std::string& shard) {
  return fmt::format(
      R"(if test $PGRESHARD_SHARD = {}; then
           printf %s "$DATABASE_URL" > url.tmp; mv url.tmp url
           until test -e continue; do sleep 0.05; done
         fi)",
      shard);
}

}  // namespace

TEST_CASE("the command gets each shard's address and none of our passwords") {
  InstalledFleet fleet(make_migration_plan());
  write_file(
      fleet.directory() / "pgreshard.yaml",
      fmt::format(
          "shards: {{main: {{url_env: MAIN_URL}}, s1: {{url: \"{}?password=hunter2\"}}}}\n{}",
          fleet["s1"].url(), make_migration_plan().config));
  const Environment environment{{"MAIN_URL", fleet["main"].url() + "?password=hunter1"},
                                {"PGPASSWORD", "hunter3-long"},
                                {"COPY_OF_PASSWORD", "hunter2"},
                                {"JSON_SECRET", R"({"password": "hunter3-long"})"},
                                {"DOTNET_DSN", "host=db;password=hunter2"},
                                {"ANALYTICS_URL", "postgresql://app:own-secret@analytics/db"},
                                {"PGUSER", app_role}};

  const Outcome outcome = fleet.run(build_shell_migration(R"(
      env > $PGRESHARD_SHARD.env
      query='SELECT current_database(), current_user'
      psql -XAtc "$query" > $PGRESHARD_SHARD.out
      env -u PGHOST -u PGPORT -u PGDATABASE -u PGUSER psql -XAtc "$query" "$DATABASE_URL" >> $PGRESHARD_SHARD.out
      echo on standard output)"),
                                    environment);

  REQUIRE(outcome.code == 0);
  CHECK(format_target_statuses(outcome) == "main=done s1=done");
  for (const std::string shard : {"main", "s1"}) {
    CHECK_FALSE(read_file(fleet.directory() / (shard + ".env")).contains("hunter"));
    CHECK(read_file(fleet.directory() / (shard + ".env")).contains("own-secret"));
    CHECK(read_file(fleet.directory() / (shard + ".out")) ==
          fmt::format("{0}|{1}\n{0}|{1}\n", fleet[shard].name(), app_role));
  }
  CHECK(outcome.has_event("migrate.variable-removed"));
  CHECK(outcome.output_contains("JSON_SECRET"));
  CHECK_FALSE(outcome.output_contains("hunter"));

  const Arguments check_variables{
      "sh", "-c", R"(test "$COPY_OF_PASSWORD" -a "$DOTNET_DSN" -a -z "$JSON_SECRET")"};
  CHECK(fleet
            .run(build_migrate_arguments(check_variables,
                                         {"--keep-env", "COPY_OF_PASSWORD,DOTNET_DSN"}),
                 environment)
            .code == 0);
}

TEST_CASE("after a failure no cutover happens, and the same command continues") {
  const InstalledFleet fleet(make_migration_plan());
  fleet.ok({"move", "2", "--to", "s1"});
  fleet.ok({"move", "1", "--to", "s1", "--until", "verify"});
  fleet.ok({"move", "3", "--to", "s1", "--until", "verify"});

  SECTION("a command that has changed nothing suspends nothing") {
    const Outcome outcome = fleet.expect(1, build_migrate_arguments({"no-such-program"}));
    CHECK(outcome.get_error_codes() == std::set<std::string>{"migrate.command-failed"});
    fleet.ok({"cutover", "1"});
  }
  SECTION("a data migration that has run on one shard") {
    const Arguments migration = build_shell_migration(R"(
        test $PGRESHARD_SHARD = main -o -e repaired
        psql -Xc 'UPDATE memos SET score = score + 1')");
    CHECK(format_target_statuses(fleet.expect(1, migration)) == "main=done s1=failed");
    fleet.expect_error(1, "migrate.unfinished", {"cutover", "1"});
    fleet.expect_error(1, "migrate.unfinished", {"rollback", "2"});
    fleet.expect_error(1, "migrate.unfinished", {"status", "--check"});
    fleet.ok({"abort", "3"});

    write_file(fleet.directory() / "repaired", "");
    CHECK(format_target_statuses(fleet.ok(migration)) == "main=done-earlier s1=done");
    fleet.ok({"cutover", "1"});
    CHECK(fleet["s1"].rows("SELECT score, count(*) FROM memos GROUP BY 1") == Rows{{"2", "400"}});
    // A finished migration is forgotten.
    CHECK(format_target_statuses(fleet.ok(migration)) == "main=done s1=done");
  }
}

TEST_CASE("migrate can be killed at each step and run again", "[I7]") {
  const InstalledFleet fleet(make_migration_plan());
  fleet.ok({"move", "1", "--to", "s1"});
  const Arguments migration = build_sql_migration(backfill_migration);

  for (const char* failpoint : {"migrate-prepared", "migrate-shard-finished", "migrate-reconciled",
                                "seal-summed", "migrate-resealed"}) {
    fleet.kill_at(failpoint, migration);
    CHECK(fleet["main"].app().sqlstate(write_of_tenant_1) == "RS001");
  }
  CHECK(format_target_statuses(fleet.ok(migration)) == "main=done-earlier s1=done-earlier");

  fleet.ok({"cleanup", "1", "--now"});
  CHECK(fleet["main"].rows("SELECT score, count(*) FROM memos GROUP BY 1") == Rows{{"2", "400"}});
  CHECK(fleet["s1"].rows("SELECT score, count(*) FROM memos GROUP BY 1") == Rows{{"2", "200"}});
}

TEST_CASE("only the running command passes the fence, and only to a copy") {
  const InstalledFleet fleet(make_migration_plan());
  fleet.ok({"move", "1", "2", "--to", "s1"});
  fleet.ok({"cleanup", "2", "--now"});
  Process migration = fleet.start(build_shell_migration(build_pause_script("main")));
  REQUIRE(wait_until([&] { return exists(fleet.directory() / "url"); }));
  Client command(read_file(fleet.directory() / "url"));

  CHECK(command.sqlstate(write_of_tenant_1) == "");
  CHECK(command.sqlstate("INSERT INTO accounts VALUES (2, 0, 0)") == "RS001");
  CHECK(fleet["main"].app().sqlstate(write_of_tenant_1) == "RS001");
  CHECK(fleet["main"].app().sqlstate("SET pgreshard.migration_token = 'other';" +
                                     write_of_tenant_1) == "RS001");
  CHECK(fleet.expect(3, build_migrate_arguments({"true"})).get_error_codes() ==
        std::set<std::string>{"migrate.running"});

  migration.kill();
  REQUIRE(wait_until([&] { return command.sqlstate(write_of_tenant_1) == "RS001"; }));
  fleet.ok(build_migrate_arguments({"true"}));
  fleet.ok({"cleanup", "1", "--now"});
}

TEST_CASE("a new table that needs a rule is named, and the command does not run twice") {
  InstalledFleet fleet(make_migration_plan());
  const Arguments migration =
      build_sql_migration("CREATE TABLE currencies (code text PRIMARY KEY)");

  const Outcome outcome = fleet.expect(1, migration);
  CHECK(outcome.output_contains("currencies"));
  CHECK(format_target_statuses(outcome) == "main=done s1=done");

  fleet.configure(
      "tenant: {column: tenant_id}\ntables: {memos: {via: entries}, currencies: reference}");
  CHECK(format_target_statuses(fleet.ok(migration)) == "main=done-earlier s1=done-earlier");
  CHECK(fleet["s1"].app().sqlstate("INSERT INTO currencies VALUES ('EUR')") == "RS001");
}

TEST_CASE("schemas that differ afterwards are an error") {
  const InstalledFleet fleet(make_migration_plan());
  const Outcome outcome = fleet.expect(
      1, build_shell_migration("psql -Xc \"ALTER TABLE memos ADD only_on_$PGRESHARD_SHARD int\""));
  CHECK(outcome.get_error_codes().contains("schema-differences"));
  fleet.expect_error(1, "schema-differences", {"move", "1", "--to", "s1"});
}

}  // namespace pgreshard::test
