#include "tests/migrate/scenario.hpp"
#include "tests/mirror/scenario.hpp"
#include "tests/split/shop.hpp"

namespace pgreshard::test {

namespace {

// Returns a worker, once it has verified the reverse replication of two tenants.
Process start_reverse_replication(const Fleet& fleet) {
  Process worker = fleet.start_worker();
  REQUIRE(wait_until([&] {
    return fleet["main"].count("pgreshard.move_tenants",
                               "standby AND stage = 'verify' AND complete") == 2;
  }));
  return worker;
}

}  // namespace

TEST_CASE("a backfill passes in mid-move, and the move then finishes", "[I6][I7]") {
  const InstalledFleet fleet(make_migration_plan());
  Ledger ledger(fleet, {.tenant = 1});
  Process follower = fleet.start({"move", "1", "--to", "s1", "--until", "verify", "--follow"});
  REQUIRE(wait_until([&] {
    return fleet["main"].count("pgreshard.move_tenants", "stage = 'verify' AND complete") == 1;
  }));

  CHECK(format_target_statuses(fleet.ok(build_sql_migration(backfill_migration))) ==
        "main=done s1=done");
  fleet.ok({"verify", "1"});  // finishes the repair
  // No schema change announces this one, and replay has no row of main's to overwrite it with.
  fleet.ok(build_shell_migration(
      R"(test $PGRESHARD_SHARD = main || psql -Xc "UPDATE memos SET score = 99")"));
  CHECK(follower.running());
  fleet.ok({"cutover", "1"});

  ledger.wait_for_writes();
  ledger.require_intact(fleet["s1"]);
  require_same_rows(fleet["main"], fleet["s1"], {"entries"}, "tenant_id = 1 AND account = 0");
  CHECK(fleet["s1"].rows("SELECT score, count(*) FROM memos GROUP BY 1") == Rows{{"2", "200"}});
  const std::string insert_tag = "INSERT INTO tags (tenant_id) VALUES ({}) RETURNING id";
  CHECK(fleet["main"].app().sqlstate(fmt::format(fmt::runtime(insert_tag), 1)) == "RS001");
  CHECK((fleet["s1"].app().number(fmt::format(fmt::runtime(insert_tag), 1)) -
         fleet["main"].app().number(fmt::format(fmt::runtime(insert_tag), 2))) %
            32 !=
        0);
}

TEST_CASE("a write with triggers disabled is repaired in mid-move", "[I7]") {
  const InstalledFleet fleet(make_migration_plan());
  fleet.ok({"move", "1", "--to", "s1", "--until", "verify"});

  fleet.ok(build_shell_migration(R"(test $PGRESHARD_SHARD = main || psql -Xq -c "
      SET session_replication_role = replica; UPDATE memos SET score = 99;
      RESET session_replication_role; ALTER TABLE accounts DISABLE TRIGGER USER;
      UPDATE accounts SET balance = -99; ALTER TABLE accounts ENABLE TRIGGER USER")"));
  REQUIRE(fleet["s1"].count("memos", "score = 99") == 200);
  fleet.ok({"cutover", "1"});

  CHECK(fleet["s1"].count("memos", "score = 99") == 0);
  CHECK(fleet["s1"].count("accounts", "balance = -99") == 0);
}

TEST_CASE("a stale client's write to a new table is refused or kept", "[I7]") {
  const InstalledFleet fleet(make_migration_plan());
  fleet.ok({"move", "1", "2", "--to", "s1"});
  const bool has_worker = GENERATE(false, true);
  CAPTURE(has_worker);
  std::optional<Process> worker;
  if (has_worker) worker.emplace(start_reverse_replication(fleet));
  // The rows of `labels` differ between the shards, but no client has written them.
  const Arguments migration = build_sql_migration(R"(
      CREATE TABLE tags (id bigserial PRIMARY KEY, tenant_id bigint NOT NULL, name text);
      CREATE TABLE labels (tenant_id bigint PRIMARY KEY, token uuid DEFAULT gen_random_uuid());
      INSERT INTO labels SELECT DISTINCT tenant_id FROM accounts)");

  Process process = fleet.freeze_at("migrate-command-exited", migration);
  fleet["main"].admin().run("INSERT INTO tags VALUES (1, 1, 'stale')");
  process.kill();
  fleet.kill_at(
      "migrate-shard-finished",
      build_migrate_arguments({migration.begin() + 3, migration.end()}, {"--assume-done", "main"}));
  CHECK(fleet["main"].admin().sqlstate("INSERT INTO tags VALUES (2, 2)") == "RS001");
  CHECK(fleet["s1"].admin().sqlstate("INSERT INTO tags VALUES (2, 3)") == "RS001");
  fleet["s1"].admin().run("INSERT INTO tags VALUES (1, 1, 'same key'), (3, 2, 'on the owner')");
  fleet.ok(migration);

  fleet.ok({"cleanup", "2", "--now"});
  fleet.expect_error(1, "seal.unproven", {"cleanup", "1", "--now"});
  CHECK(fleet["main"].rows("SELECT name FROM tags") == Rows{{"stale"}});
}

TEST_CASE("a backfill passes on a partial copy", "[I7]") {
  InstalledFleet fleet(make_migration_plan());
  fleet.configure(make_migration_plan().config + "move: {chunk_size: 64kB, lanes: 1}");
  fleet.kill_at("backfill-chunk", {"move", "1", "--to", "s1"}, 2);

  fleet.ok(build_sql_migration(backfill_migration));
  fleet.ok({"resume"});

  require_same_rows(fleet["main"], fleet["s1"], ledger_tables, "tenant_id = 1");
  require_same_rows(fleet["main"], fleet["s1"], {"memos"}, memos_of_tenant_1);
}

TEST_CASE("rollback and cleanup work after a migration in a hold", "[I7]") {
  const InstalledFleet fleet(make_migration_plan());
  fleet.ok({"move", "1", "2", "--to", "s1"});
  const bool has_worker = GENERATE(false, true);
  CAPTURE(has_worker);
  std::optional<Process> worker;
  if (has_worker) worker.emplace(start_reverse_replication(fleet));

  fleet.ok(build_sql_migration(backfill_migration + "; DROP TABLE drafts;" +
                               "INSERT INTO tags (id, tenant_id) SELECT DISTINCT -tenant_id, "
                               "tenant_id FROM accounts"));
  const auto expected = read_table_contents(fleet["s1"], "entries", "tenant_id = 1");
  fleet.ok({"cleanup", "2", "--now"});
  fleet.ok({"rollback", "1"});

  CHECK(fleet["main"].count("entries", "tenant_id = 2") == 0);
  CHECK(fleet["main"].rows("SELECT tenant_id FROM tags ORDER BY 1") == Rows{{"1"}, {"3"}});
  require_same(expected, read_table_contents(fleet["main"], "entries", "tenant_id = 1"));
}

TEST_CASE("a split tenant is migrated once, with --dry-run first and then --jobs", "[I7]") {
  const SplitShop shop("1h");
  shop.ok(split_first());
  // s1 and s2 each wait until the other has started.
  const Arguments command{"sh", "-ec", R"sh(
      touch $PGRESHARD_SHARD.started
      until test $PGRESHARD_SHARD = main || test -e s1.started -a -e s2.started; do sleep 0.05; done
      psql -Xqc "UPDATE orders SET revision = revision + 7; UPDATE users SET name = '+' || name")sh"};

  shop.ok(build_migrate_arguments(command, {"--dry-run"}));
  CHECK_FALSE(exists(shop.directory() / "main.started"));
  CHECK(shop["main"].count("pgreshard.schema_migration", "state = '{}' AND epoch IS NULL") == 1);

  CHECK(format_target_statuses(shop.ok(build_migrate_arguments(command, {"--jobs", "2"}))) ==
        "main=done s1=done s2=done");
  shop.ok({"cleanup", "1", "--now"});
  for (const char* shard : {"main", "s1", "s2"}) {
    CHECK(shop[shard].rows("SELECT DISTINCT revision, name ~ '^[+][^+]' FROM orders, users") ==
          Rows{{"7", "t"}});
  }
}

TEST_CASE("a migration hides no write to an old copy from its seal", "[I7]") {
  const InstalledFleet fleet(make_migration_plan());
  fleet.ok({"move", "1", "2", "3", "--to", "s1"});
  const auto write_with_triggers_off = [&](const std::string& sql) {
    fleet["main"].admin().run("SET session_replication_role = replica;" + sql);
  };

  // Before it, in a table that it rewrites; during it, in another table; and after it.
  write_with_triggers_off("UPDATE entries SET token = 'late' WHERE tenant_id = 1");
  Process migration = fleet.freeze_at("migrate-prepared", build_sql_migration(backfill_migration));
  write_with_triggers_off("UPDATE accounts SET balance = -1 WHERE tenant_id = 2");
  migration.thaw();
  REQUIRE(migration.wait().code == 0);
  fleet.ok({"verify", "3"});
  write_with_triggers_off("UPDATE entries SET public_id = DEFAULT WHERE tenant_id = 3");

  fleet.expect_error(1, "seal.unproven", {"cleanup", "1", "--now"});
  fleet.expect_error(1, "seal.unproven", {"cleanup", "2", "--now"});
  fleet.expect_error(1, "seal.broken", {"cleanup", "3", "--now"});
  CHECK(fleet["main"].count("entries") == 600);
}

TEST_CASE("the mirror is migrated too, and ends up equal to the shards", "[I7]") {
  const MirroredLedger fleet;
  fleet.ok({"move", "1", "--to", "s1"});
  Process mirror = fleet.start(fleet.command());
  REQUIRE(wait_until([&] { return fleet["main"].count("pgreshard.mirror_feeds") == 2; }));
  fleet.wait_for_mirror();

  const Outcome outcome = fleet.ok(build_sql_migration(R"(
      ALTER TABLE entries ADD public_id uuid;
      UPDATE entries SET public_id = gen_random_uuid();
      ALTER TABLE entries ALTER public_id SET NOT NULL;
      INSERT INTO drafts (tenant_id, account) SELECT DISTINCT tenant_id, 0 FROM accounts;
      INSERT INTO colours VALUES ('blue'))"));

  CHECK(format_target_statuses(outcome) == "main=done s1=done (mirror)=done");
  fleet.wait_for_mirror();
  fleet.require_mirrored("tenant_id = 1");
  require_same_rows(fleet["main"], fleet.mirror, {"colours"});
}

}  // namespace pgreshard::test
