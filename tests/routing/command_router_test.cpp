#include "tests/routing/pgbouncer_scenario.hpp"

namespace pgreshard::test {
namespace {

// PgBouncer under the example script. A file `ACTION.hook` beside the configuration runs first.
struct CommandFleet : InstalledLedger {
  Pooler pooler;

  explicit CommandFleet(const std::string& move_keys = "max_pause: 60s") {
    write_file(pooler.file(), "tenant_1 = " + format_address((*this)["main"]) + "\n");
    pooler.console().run("RELOAD");
    write_script(
        directory() / "router",
        fmt::format("cd {}\nPATH={}:$PATH\nif [ -e \"$1.hook\" ]; then sh \"$1.hook\"; fi\n"
                    "exec {} 'host=127.0.0.1 port={} dbname=pgbouncer user=operator' {} "
                    "\"$1\"\n",
                    directory().string(), get_postgres_program(""),
                    get_source_path("examples/routers/pgbouncer.sh").string(), pooler.port(),
                    pooler.file().string()));
    configure(fmt::format(
        "tenant: {{column: tenant_id}}\nmove: {{{}}}\nrouter: {{command: [{{pause: [./router, "
        "pause], repoint: [./router, repoint], resume: [./router, resume]}}]}}",
        move_keys));
  }

  // Makes `pause` wait in a grandchild of pgreshard.
  void block_pause() const {
    write_file(directory() / "pause.hook", "echo $$ > pid.new; mv pid.new pid; exec sleep 600");
  }
  [[nodiscard]] std::string wait_for_blocked_pause() const {
    REQUIRE(wait_until([&] { return std::filesystem::exists(directory() / "pid"); }));
    return std::to_string(std::stoi(read_file(directory() / "pid")));
  }

  void require_served_by(const std::string& shard, Ledger& ledger) const {
    REQUIRE(wait_until([&] { return pooler.list_paused_aliases().empty(); }));
    CHECK(pooler.get_alias_database("tenant_1") == (*this)[shard].name());
    ledger.wait_for_writes();
    ledger.require_intact((*this)[shard]);
    CHECK(ledger.errors().empty());
  }
};

bool has_process_ended(const std::string& process_id) {
  std::error_code error;
  static_cast<void>(std::filesystem::read_symlink("/proc/" + process_id + "/exe", error));
  return static_cast<bool>(error);
}

}  // namespace

TEST_CASE("a command router hides a cutover and a rollback, and gets no secret") {
  const CommandFleet fleet;
  write_file(fleet.directory() / "pause.hook", "env > environment");
  Ledger ledger(fleet, plan_pooled_ledger(fleet.pooler, 1));
  REQUIRE(fleet.run(move_first(), {{"PGPASSWORD", "hunter2"}}).code == 0);
  CHECK_THAT(read_file(fleet.directory() / "environment"),
             Catch::Contains("PGRESHARD_TENANT=1\n") && Catch::Contains("PGRESHARD_FROM=main\n") &&
                 Catch::Contains("PGRESHARD_TO=s1\n") && !Catch::Contains("hunter2"));
  CHECK(fleet.pooler.get_alias_database("tenant_1") == fleet["s1"].name());
  ledger.wait_for_writes();
  fleet.ok({"rollback", "1"});
  fleet.require_served_by("main", ledger);

  fleet.ok({"place", "77", "--to", "s1"});
  write_file(fleet.pooler.file(), "");
  fleet.ok({"repoint"});
  CHECK(fleet.pooler.get_alias_database("tenant_77") == fleet["s1"].name());
}

TEST_CASE("the watchdog repoints and resumes a command router after a kill", "[E7][F7]") {
  const auto [failpoint, owner] = GENERATE(table<std::string, std::string>({
      {"cutover-paused", "main"},
      {"cutover-reached", "main"},
      {"cutover-routed", "s1"},
      {"cutover-opened", "s1"},
  }));
  CAPTURE(failpoint);
  const CommandFleet fleet;
  Ledger ledger(fleet, plan_pooled_ledger(fleet.pooler, 1));
  Process move = fleet.freeze_at(failpoint, move_first());
  REQUIRE(fleet.pooler.list_paused_aliases() == Row{"tenant_1"});
  move.kill();
  fleet.require_served_by(owner, ledger);
}

TEST_CASE("resume or a worker recovers a command router after the host has died", "[E7]") {
  const auto [failpoint, command] = GENERATE(table<std::string, std::string>(
      {{"cutover-closed", "resume"}, {"cutover-routed", "resume"}, {"cutover-routed", "worker"}}));
  CAPTURE(failpoint, command);
  const CommandFleet fleet;
  Ledger ledger(fleet, plan_pooled_ledger(fleet.pooler, 1));
  fleet.kill_at(failpoint, move_first());
  REQUIRE(fleet.pooler.list_paused_aliases() == Row{"tenant_1"});
  Process recovery = fleet.start({command});
  if (command == "resume") require_exit(recovery, 0);
  fleet.require_served_by("s1", ledger);
}

TEST_CASE("a pause command does not outlive a killed process, or max_pause", "[E7][H10]") {
  const bool is_killed = GENERATE(true, false);
  const CommandFleet fleet(is_killed ? "max_pause: 60s" : "max_pause: 1s");
  fleet.block_pause();
  Process move = fleet.start(move_first());
  const std::string process_id = fleet.wait_for_blocked_pause();
  std::filesystem::remove(fleet.directory() / "pause.hook");
  if (is_killed) move.kill();
  CHECK(wait_until([&] { return has_process_ended(process_id); }));
  if (!is_killed) {
    require_exit(move, 0);
    CHECK(move.has_event("retry.cutover"));
  }
}

TEST_CASE("a router stays paused until its repoint succeeds after the commit", "[E8]") {
  const bool has_watchdog = GENERATE(true, false);
  const CommandFleet fleet;
  const auto failures = fleet.directory() / "failures";
  write_file(failures, "");
  write_file(fleet.directory() / "repoint.hook",
             R"(test "$PGRESHARD_SHARD" = main || { echo >> failures; exit 1; })");
  Ledger ledger(fleet, plan_pooled_ledger(fleet.pooler, 1));
  if (has_watchdog) {
    fleet.freeze_at("cutover-routed", move_first()).kill();
    REQUIRE(wait_until([&] { return read_file(failures).size() >= 2; }));
  } else {
    fleet.kill_at("cutover-routed", move_first());
    fleet.expect_error(3, "router.repoint-failed", {"resume"});
  }
  CHECK(fleet.pooler.list_paused_aliases() == Row{"tenant_1"});
  std::filesystem::remove(fleet.directory() / "repoint.hook");
  if (!has_watchdog) fleet.ok({"resume"});
  fleet.require_served_by("s1", ledger);
}

TEST_CASE("a cutover resumes only the routers that it has repointed", "[E8]") {
  const CommandFleet fleet;
  write_file(fleet.directory() / "repoint.hook", R"(test "$PGRESHARD_SHARD" = main)");
  Ledger ledger(fleet, plan_pooled_ledger(fleet.pooler, 1));
  Process move = fleet.start(move_first());
  REQUIRE(wait_until([&] { return move.err().contains("could not be repointed"); }));
  CHECK(fleet.pooler.list_paused_aliases() == Row{"tenant_1"});
  std::filesystem::remove(fleet.directory() / "repoint.hook");
  fleet.require_served_by("s1", ledger);
}

}  // namespace pgreshard::test
