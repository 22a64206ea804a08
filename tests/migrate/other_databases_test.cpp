#include "tests/migrate/scenario.hpp"
#include "tests/rules/saas.hpp"

namespace pgreshard::test {
namespace {

FleetPlan make_staging_plan() {
  FleetPlan plan = make_saas_plan({}, R"(
      CREATE TABLE "odd notes" (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, account_id bigint NOT NULL);
      CREATE SEQUENCE blocks INCREMENT 50 START 7;
      CREATE SEQUENCE ticket_seq_987654;
      INSERT INTO accounts VALUES (987654, 'large');)");
  plan.config += "sequences: {range: [blocks], per_tenant: [\"ticket_seq_{tenant}\"]}\n";
  return plan;
}

void load_script(const Database& database, const std::filesystem::path& script) {
  run_checked({.command = {"psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-f", script, database.url()}});
}

Rows list_sequence_settings(const Database& database) {
  return database.rows(
      "SELECT sequencename, start_value, increment_by, min_value, max_value FROM pg_sequences "
      "WHERE sequencename !~ '^ticket' ORDER BY 1");
}

void check_accepts_every_tenant(const Database& database) {
  CHECK(database.owner().sqlstate(R"(
      INSERT INTO plans VALUES (9, 'new');
      INSERT INTO accounts (slug) VALUES ('new');
      INSERT INTO users (email) VALUES ('new');
      INSERT INTO roles (account_id) SELECT id FROM accounts UNION ALL SELECT NULL)") == "");
}

}  // namespace

TEST_CASE("a dumped schema and a detached copy are ordinary databases", "[I9]") {
  const Fleet fleet(make_staging_plan());
  const Rows original_sequences = list_sequence_settings(fleet["main"]);
  const std::string original_schema = fleet.ok({"dump-schema"}).out;
  fleet.ok({"install"});
  CHECK(fleet.ok({"dump-schema"}).out == original_schema);
  fleet.ok({"move", "987654", "1", "--to", "s1"});
  fleet.ok({"move", "2", "--to", "s1", "--until", "verify"});
  const std::filesystem::path script = fleet.directory() / "script.sql";

  for (const std::string shard : {"main", "s1"}) {
    CAPTURE(shard);
    const std::string schema = fleet.ok({"dump-schema", "--shard", shard}).out;
    CHECK_FALSE(schema.contains("pgreshard"));
    CHECK_FALSE(schema.contains("987654"));
    const Database test_database;
    write_file(script, schema);
    load_script(test_database, script);
    CHECK(list_sequence_settings(test_database) == original_sequences);
    check_accepts_every_tenant(test_database);

    // On the shard's own server, so that only the database tells them apart.
    const Database staging(fleet[shard].server());
    run_checked({.command = {"pg_dump", "--no-privileges", "--no-owner", "-f", script,
                             fleet[shard].url(admin_role)}});
    load_script(staging, script);
    fleet.kill_at("detach-unfenced", {"detach", staging.url()});
    fleet.ok({"detach", staging.url()});
    fleet.ok({"detach", staging.url()});
    CHECK_FALSE(dump(staging).contains("pgreshard"));
    CHECK(list_sequence_settings(staging) == original_sequences);
    check_accepts_every_tenant(staging);

    fleet.expect_error(1, "detach.live-member", {"detach", fleet[shard].url(admin_role)});
  }
  CHECK(try_write(fleet["main"], "DELETE FROM grants WHERE account_id = 1") == "RS001");
  fleet.ok({"cutover", "2"});
}

TEST_CASE("detach refuses a shard of another fleet", "[I9]") {
  const InstalledFleet fleet(make_migration_plan());
  const InstalledFleet other_fleet(make_saas_plan());
  fleet.expect_error(1, "detach.unknown-shard", {"detach", other_fleet["s1"].url()});
}

}  // namespace pgreshard::test
