#include "tests/replay/replayed.hpp"

namespace pgreshard::test {
namespace {

/// Home on a server of its own, whose commits can be made to wait for a standby that never comes.
struct Stallable {
  Stallable()
      : fleet({.schema = items_schema,
               .config =
                   fmt::format("{}directory: {{url: \"{}\"}}\n", replay_config, directory.url()),
               .shards = {{"main", "", &server}, {"s1"}}}) {}

  void wait_for_standby(bool waits) const {
    server.admin().run(
        fmt::format("ALTER SYSTEM SET synchronous_standby_names = '{}'", waits ? "nobody" : ""));
    server.admin().run("SELECT pg_reload_conf()");
  }

  /// Returns once the commit is in the WAL, but not visible.
  void stall(Client& client, const std::string& sql) const {
    wait_for_standby(true);
    // The checkpointer announces the setting, so a checkpoint shows that it has.
    REQUIRE(wait_until([&] { return client.value("SHOW synchronous_standby_names") == "nobody"; }));
    server.admin().run("CHECKPOINT");
    client.send("SET synchronous_commit = on; " + sql);
    REQUIRE(wait_until([&] { return waiting("wait_event = 'SyncRep'"); }));
  }

  [[nodiscard]] bool waiting(const std::string& where) const {
    return server.admin().number("SELECT count(*) FROM pg_stat_activity WHERE " + where) > 0;
  }

  /// Whether the making of a slot waits for this client's transaction.
  [[nodiscard]] bool slot_waits_for(Client& client) const {
    return waiting(fmt::format("query LIKE '%create_logical%' AND {} = ANY (pg_blocking_pids(pid))",
                               client.value("SELECT pg_backend_pid()")));
  }

  Server server;
  Database directory;
  Replayed fleet;
};

}  // namespace

TEST_CASE("a write that began before the slot existed arrives", "[C6]") {
  const Stallable home;
  Client early = home.fleet["main"].app();
  early.run("BEGIN; INSERT INTO items VALUES (7000, 1)");
  Process move = home.fleet.start(Replayed::until("replay"));
  REQUIRE(wait_until([&] { return home.slot_waits_for(early); }));
  early.run("INSERT INTO items VALUES (7002, 1); COMMIT");
  REQUIRE(move.wait().code == 0);
  home.fleet.require_copy("items");
}

TEST_CASE("a commit that the slot starts after, but that is not yet visible, arrives", "[C6][C7]") {
  const Stallable home;
  const std::string begin =
      "BEGIN; SET LOCAL synchronous_commit = local; SELECT pg_current_xact_id()";
  // A slot waits out two generations of transactions, but not a third.
  Client first = home.fleet["main"].app();
  Client second = home.fleet["main"].app();
  Client third = home.fleet["main"].app();
  first.run(begin);
  Process move = home.fleet.start(Replayed::until("replay"));
  REQUIRE(wait_until([&] { return home.slot_waits_for(first); }));
  second.run(begin);
  first.run("COMMIT");
  REQUIRE(wait_until([&] { return home.slot_waits_for(second); }));
  home.stall(third, "INSERT INTO items VALUES (7000, 1)");
  second.run("COMMIT");
  REQUIRE(wait_until([&] {
    return !move.running() ||
           home.waiting("query LIKE '%pg_snapshot_xmin%' AND pid <> pg_backend_pid()");
  }));
  home.wait_for_standby(false);
  third.finish();
  REQUIRE(move.wait().code == 0);
  home.fleet.catch_up();
  home.fleet.require_copy("items");
}

TEST_CASE("a commit that is decoded before it is visible is held back, and not forgotten", "[C7]") {
  const Stallable home;
  home.fleet.catch_up();
  Client stalled = home.fleet["main"].app();
  // The second is too large to hold in memory.
  const int rows = GENERATE(1, 200000);
  home.stall(
      stalled,
      fmt::format("INSERT INTO items SELECT 7000 + g, 1 FROM generate_series(1, {}) g", rows));
  home.fleet.write("SET synchronous_commit = off; UPDATE items SET n = 7 WHERE id = 2");

  home.fleet.ok(Replayed::until("verify"));
  home.fleet.require_copy("items");
  CHECK(home.fleet["s1"].count("items", "id > 7000") == 0);

  Process follower = home.fleet.start({"move", "1", "--to", "s1", "--until", "verify", "--follow"});
  home.fleet.write("SET synchronous_commit = off; UPDATE items SET n = 8 WHERE id = 2");
  REQUIRE(wait_until([&] { return home.fleet["s1"].count("items", "n = 8") == 1; }));
  home.wait_for_standby(false);
  stalled.finish();
  REQUIRE(wait_until([&] { return home.fleet["s1"].count("items", "id > 7000") == rows; }));
  CHECK_FALSE(follower.kill().has_event("repair"));
  home.fleet.require_copy("items");
}

TEST_CASE("savepoints and prepared transactions replay, with ids past 2^32", "[C8]") {
  Server server;
  server.stop();
  run_checked(
      {.command = {get_postgres_program("pg_resetwal"), "--epoch=3", server.get_data_directory()},
       .directory = "/",
       .unprivileged = true});
  server.start();
  const Replayed fleet(FleetPlan{
      .schema = items_schema, .config = replay_config, .shards = {{"main", "", &server}, {"s1"}}});
  REQUIRE(fleet["main"].number("SELECT pg_current_xact_id()") > (1LL << 32));
  fleet.catch_up();
  fleet.replay(
      "BEGIN; UPDATE items SET n = 1 WHERE id = 2; SAVEPOINT a; DELETE FROM items WHERE id = 4;"
      "ROLLBACK TO a; SAVEPOINT b; UPDATE items SET n = 2 WHERE id = 6; RELEASE b; COMMIT",
      "items");
  fleet.write("BEGIN; DELETE FROM items WHERE id = 8; PREPARE TRANSACTION 'kept'");
  fleet.replay("BEGIN; DELETE FROM items WHERE id = 10; PREPARE TRANSACTION 'dropped'", "items");
  fleet.write("ROLLBACK PREPARED 'dropped'");
  fleet.replay("COMMIT PREPARED 'kept'", "items");
  CHECK(fleet["s1"].count("items", "id IN (8, 10)") == 1);
}

TEST_CASE("the servers' short time-outs do not end a move", "[C13]") {
  // A second worker thread could be frozen while it connects, before it has turned them off.
  const Replayed fleet(
      FleetPlan{items_schema,
                "tenant: {column: tenant_id}\naccept: {unique_per_shard: all}\nmove: {lanes: 1}"});
  for (const char* shard : {"main", "s1"}) {
    for (const char* setting : {"statement_timeout", "idle_in_transaction_session_timeout",
                                "idle_session_timeout", "wal_sender_timeout", "lock_timeout"}) {
      fleet[shard].admin().run(fmt::format("ALTER ROLE {} IN DATABASE {} SET {} = '700ms'",
                                           owner_role, fleet[shard].name(), setting));
    }
  }
  Process move = fleet.freeze_at("backfill-chunk", Replayed::until("hold"));
  fleet.write("UPDATE items SET n = 1; SELECT pg_sleep(1.2)");
  move.thaw();
  const Outcome outcome = move.wait();
  INFO(outcome);
  REQUIRE(outcome.code == 0);
  CHECK_FALSE(outcome.has_event("retry"));
  fleet.require_copy("items");
}

TEST_CASE("an error at the end of a COPY, or in the middle of a batch, loses nothing", "[C14]") {
  Replayed fleet(
      std::string(items_schema) +
          "CREATE TABLE trap (armed boolean); INSERT INTO trap VALUES (false);"
          "CREATE FUNCTION spring() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
          "  IF EXISTS (SELECT FROM public.trap WHERE armed) THEN RAISE 'sprung'; END IF;"
          "  RETURN NULL; END $$;"
          "CREATE TRIGGER spring AFTER INSERT ON items EXECUTE FUNCTION spring();",
      "tables: {trap: {local: seed}}\n");
  const auto arm = [&](bool armed) {
    fleet["s1"].admin().run(fmt::format("UPDATE trap SET armed = {}", armed));
  };
  // A statement trigger fires once all of a COPY's rows have been sent and taken.
  for (const char* shard : {"main", "s1"}) {
    fleet[shard].run("ALTER TABLE items ENABLE ALWAYS TRIGGER spring");
  }
  fleet.configure(
      "tenant: {column: tenant_id}\ntables: {trap: {local: seed}}\n"
      "accept: {unique_per_shard: all, triggers: [spring]}\n");
  arm(true);
  CHECK(fleet.expect_error(1, "sql.P0001", Replayed::until("replay")).output_contains("sprung"));
  CHECK(fleet["s1"].count("items") == 0);
  arm(false);
  fleet.catch_up();

  arm(true);
  fleet.write(
      "UPDATE items SET n = 1; DELETE FROM items WHERE id = 2; INSERT INTO items VALUES (7000, 1)");
  CHECK(fleet.expect_error(1, "sql.P0001", Replayed::until("replay")).output_contains("sprung"));
  CHECK(fleet["s1"].count("items", "n = 0") == 3000);
  arm(false);
  fleet.catch_up();
  fleet.require_copy("items");
}

TEST_CASE("the shards and the directory can be databases of one server", "[C15]") {
  const Database directory;
  const auto plan = [](const std::string& more) {
    return FleetPlan{.schema = make_ledger_schema(),
                     .config = "tenant: {column: tenant_id}\n" + more,
                     .shards = {{"main", "", &Server::shared()}, {"s1", "", &Server::shared()}}};
  };
  const Replayed fleet(plan(fmt::format("directory: {{url: \"{}\"}}\n", directory.url())));
  // Its first move has the same id, and slot names are shared by the whole server.
  const Replayed other_fleet(plan(""));
  other_fleet.catch_up();
  Ledger ledger(fleet);
  fleet.ok({"move", "1", "--to", "s1"});
  ledger.wait_for_writes();
  ledger.require_intact(fleet["s1"]);
  other_fleet.catch_up();
  CHECK(fleet.find_leaked_objects() == "");
}

}  // namespace pgreshard::test
