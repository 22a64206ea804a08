#include "tests/routing/pgbouncer_scenario.hpp"

namespace pgreshard::test {

TEST_CASE("clients of PgBouncer see no error over a cutover and a rollback", "[E8]") {
  const Pooler pooler;
  const Pooler remote;
  const auto draft = create_temp_directory() / "draft.ini";
  const PooledLedger fleet({pooler.entry(with_read_alias),
                            remote.entry(fmt::format("tenants: [1], publish: [cp, {}, {}]",
                                                     draft.string(), remote.file().string()),
                                         draft)});
  Ledger moving(fleet, plan_pooled_ledger(pooler, 1));
  Ledger bystander(fleet, plan_pooled_ledger(pooler, 2));

  Process move = fleet.freeze_at("cutover-paused", move_first());
  CHECK(pooler.list_paused_aliases() == Row{"tenant_1"});
  CHECK(remote.list_paused_aliases() == Row{"tenant_1"});
  bystander.wait_for_writes(2);
  move.thaw();
  require_exit(move, 0);
  moving.wait_for_writes();
  CHECK(pooler.get_alias_database("tenant_1_ro") == fleet["s1"].name());
  CHECK(remote.get_alias_database("tenant_1") == fleet["s1"].name());
  CHECK_THROWS(remote.get_alias_database("tenant_2"));

  fleet.ok({"rollback", "1"});
  moving.wait_for_writes();
  moving.require_intact(fleet["main"]);
  CHECK(moving.errors().empty());
  CHECK(bystander.errors().empty());
}

TEST_CASE("a pause outlives a killed process, and recovery ends it", "[E8][E7]") {
  const auto [point, command, owner] = GENERATE(
      table<std::string, Arguments, std::string>({{"cutover-paused", {"abort", "1"}, "main"},
                                                  {"cutover-closed", {"resume"}, "s1"},
                                                  {"cutover-opened", {"resume"}, "s1"}}));
  const Pooler pooler;
  const PooledLedger fleet({pooler.entry()});
  Ledger ledger(fleet, plan_pooled_ledger(pooler, 1));
  fleet.kill_at(point, move_first());
  CHECK(pooler.list_paused_aliases() == Row{"tenant_1"});

  fleet.ok(command);
  CHECK(pooler.list_paused_aliases().empty());
  ledger.wait_for_writes();
  ledger.require_intact(fleet[owner]);
  CHECK(ledger.errors().empty());
}

TEST_CASE("recovery ends a pause although the old shard is down", "[E8][E7]") {
  const Pooler pooler;
  Server old;
  const Fleet fleet(
      {.schema = make_ledger_schema(),
       .config = fmt::format("tenant: {{column: tenant_id}}\nrouter: {{pgbouncer: [{}]}}",
                             pooler.entry()),
       .shards = {{"main"}, {"s1", "", &old}}});
  fleet.ok({"install"});
  fleet.ok(move_first());
  fleet.kill_at("cutover-opened", {"rollback", "1"});
  old.crash();
  fleet.expect(3, {"resume"});
  old.start();
  REQUIRE(pooler.list_paused_aliases().empty());
  CHECK(pooler.get_alias_database("tenant_1") == fleet["main"].name());
}

TEST_CASE("a wave pauses a pooler that serves only a later tenant", "[E8]") {
  const Pooler pooler;
  const PooledLedger fleet({pooler.entry("tenants: [2]")}, "max_pause: 60s");
  Process move = fleet.freeze_at("cutover-paused", {"move", "1", "2", "--to", "s1"}, 2);
  CHECK(pooler.list_paused_aliases() == Row{"tenant_2"});
  move.thaw();
  require_exit(move, 0);
}

TEST_CASE("a RELOAD that silently changes nothing is noticed", "[E8]") {
  const Pooler pooler;
  Fleet fleet(
      {.schema = make_ledger_schema(),
       .config = fmt::format("tenant: {{column: tenant_id}}\nrouter: {{pgbouncer: [{}]}}",
                             pooler.entry("", create_temp_directory() / "not-included.ini"))});
  CHECK(fleet.expect_problem(1, "router.wrong-alias", {"install"}).output_contains("%include"));
}

TEST_CASE("no alias leads to the old copy after a committed route fails to load", "[E8]") {
  const Pooler pooler;
  const auto draft = create_temp_directory() / "draft.ini";
  const auto publish = draft.parent_path() / "publish";
  const std::string copy = fmt::format("cp {} {}\n", draft.string(), pooler.file().string());
  const PooledLedger fleet(
      {pooler.entry(fmt::format("{}, publish: [{}]", with_read_alias, write_script(publish, copy)),
                    draft)},
      "max_pause: 60s");
  const std::string original = read_file(pooler.file());
  Process move = fleet.freeze_at("cutover-routed", move_first());
  write_file(pooler.file(), original);
  write_script(publish, "exit 1\n");
  move.thaw();
  REQUIRE(wait_until([&] { return move.err().contains("could not be repointed"); }));
  CHECK(pooler.list_paused_aliases() == Row{"tenant_1", "tenant_1_ro"});

  write_script(publish.string() + ".new", copy);
  std::filesystem::rename(publish.string() + ".new", publish);
  REQUIRE(wait_until([&] { return pooler.list_paused_aliases().empty(); }));
  CHECK(pooler.get_alias_database("tenant_1") == fleet["s1"].name());
  CHECK(pooler.get_alias_database("tenant_1_ro") == fleet["s1"].name());
}

TEST_CASE("a client that holds its server connection blocks the pause, not the tenant",
          "[E8][E4]") {
  const Pooler pooler({.settings = "pool_mode = session"});
  const PooledLedger fleet({pooler.entry()}, "max_pause: 300ms");
  auto holder = std::make_optional<Client>(pooler.url("tenant_1"));
  holder->run("SELECT");

  Process move = fleet.start(move_first());
  require_blocked_by(fleet, move, "pool_mode is session");
  CHECK(Client(pooler.url("tenant_1")).sqlstate(insert_entry("meanwhile")) == "");
  holder.reset();
  require_exit(move, 0);
  CHECK(pooler.list_paused_aliases().empty());
  CHECK(pooler.get_alias_database("tenant_1") == fleet["s1"].name());
}

TEST_CASE("a cutover waits for a pooler that is down, and leaves the others running", "[E8]") {
  const Pooler up;
  Pooler down;
  const PooledLedger fleet({up.entry(), down.entry()});
  Ledger ledger(fleet, plan_pooled_ledger(up, 1));
  Process move = fleet.freeze_at("cutover-prepared", move_first());
  down.stop();
  move.thaw();
  require_blocked_by(fleet, move, "pgbouncer 2");
  ledger.wait_for_writes();
  CHECK(fleet.owner() == "main");

  down.start();
  require_exit(move, 0);
  CHECK(down.get_alias_database("tenant_1") == fleet["s1"].name());
  ledger.wait_for_writes();
  ledger.require_intact(fleet["s1"]);
  CHECK(ledger.errors().empty());
}

TEST_CASE("two moves at once keep each other's aliases") {
  const Pooler pooler;
  const PooledLedger fleet({pooler.entry()}, "max_pause: 60s");
  Process first = fleet.freeze_at("cutover-routed", move_first());
  fleet.ok({"move", "2", "--to", "s1"});
  first.thaw();
  INFO(first.wait());
  fleet.ok({"resume"});
  CHECK(pooler.get_alias_database("tenant_1") == fleet["s1"].name());
  CHECK(pooler.get_alias_database("tenant_2") == fleet["s1"].name());
  CHECK(pooler.get_alias_database("tenant_3") == fleet["main"].name());
}

TEST_CASE("a tenant's name cannot inject into the alias file or the console", "[A1]") {
  const std::string tenant = "a\"; SHUTDOWN\n[pgbouncer]\n*=host=x";
  const Pooler pooler;
  const Fleet fleet(
      {.schema = fmt::format("CREATE TABLE t (tenant_id text PRIMARY KEY);"
                             "INSERT INTO t VALUES ({}), ('b'), ('b_ro'), (repeat('x', 70))",
                             literal(tenant)),
       .config =
           fmt::format("tenant: {{column: tenant_id}}\nrouter: {{pgbouncer: [{}]}}",
                       pooler.entry("write_alias: \"{tenant}\", read_alias: \"{tenant}_ro\""))});
  CHECK(fleet.ok({"install"}).output_contains("is left out"));
  fleet.ok({"move", tenant, "--to", "s1"});

  CHECK(pooler.get_alias_database("a.22.3b.20SHUTDOWN.0a.5bpgbouncer.5d.0a.2a.3dhost.3dx") ==
        fleet["s1"].name());
  CHECK(pooler.get_alias_database("b") == fleet["main"].name());
  CHECK_THROWS(pooler.get_alias_database("b_ro"));
  CHECK_THAT(read_file(pooler.file()), !Catch::Contains("[pgbouncer]") && !Catch::Contains("user"));
}

TEST_CASE("the read alias follows a flip, and comes back") {
  const Pooler pooler;
  const PooledLedger fleet({pooler.entry(with_read_alias)}, "read_soak: 1h");
  Process move = fleet.start(move_first());
  REQUIRE(
      wait_until([&] { return pooler.get_alias_database("tenant_1_ro") == fleet["s1"].name(); }));
  CHECK(pooler.get_alias_database("tenant_1") == fleet["main"].name());

  SECTION("on request") {
    fleet.ok({"flip", "1", "--back"});
  }
  Client blocker = fleet["s1"].owner();
  SECTION("while replay is held up") {
    blocker.run("BEGIN; LOCK accounts, entries IN SHARE MODE");
    fleet["main"].app().run(insert_entry("held up"));
  }
  SECTION("when the move is stopped") {
    move.interrupt();
  }
  SECTION("when the move is killed") {
    move.kill();
  }
  CHECK(
      wait_until([&] { return pooler.get_alias_database("tenant_1_ro") == fleet["main"].name(); }));
}

TEST_CASE("the read alias does not stay flipped once the command that flipped it has ended") {
  const Pooler pooler;
  const PooledLedger fleet({pooler.entry(with_read_alias)});
  fleet.ok(move_first({"--until", "flip"}));
  CHECK(
      wait_until([&] { return pooler.get_alias_database("tenant_1_ro") == fleet["main"].name(); }));
}

}  // namespace pgreshard::test
