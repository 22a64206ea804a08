#include <sys/stat.h>

#include <csignal>
#include <fstream>

#include "tests/move/scenario.hpp"
#include "tests/support/pgbouncer.hpp"

namespace pgreshard::test {
namespace {

// The fields of /proc/PID/stat that follow the command name; none if the process does not exist.
std::vector<std::string> read_process_fields(const std::string& process_id) {
  std::string line;
  std::getline(std::ifstream("/proc/" + process_id + "/stat"), line);
  std::istringstream fields(line.substr(line.rfind(')') + 1));
  return {std::istream_iterator<std::string>(fields), {}};
}

// 'T' if it is stopped, 'Z' once it has exited.
char get_process_state(pid_t process_id) {
  const auto fields = read_process_fields(std::to_string(process_id));
  return fields.empty() ? 'Z' : fields[0][0];
}

// Requires exactly one child.
pid_t find_watchdog(const Process& command) {
  std::vector<pid_t> children;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    const auto fields = read_process_fields(entry.path().filename());
    if (fields.size() > 1 && fields[1] == std::to_string(command.id())) {
      children.push_back(std::stoi(entry.path().filename()));
    }
  }
  REQUIRE(children.size() == 1);
  return children.front();
}

void wait_for_exit(pid_t process_id) {
  REQUIRE(wait_until([&] { return get_process_state(process_id) == 'Z'; }));
}

// `script` starts pgreshard as "$@", with a failpoint list.
Process start_in_shell(const Fleet& fleet, const std::string& script, const std::string& failpoints,
                       const Arguments& arguments) {
  Launch launch{.command = {"sh", "-c", script, "sh", get_binary_path()},
                .environment = {{"PGRESHARD_FAILPOINT", failpoints}},
                .directory = fleet.directory()};
  launch.command.append_range(arguments);
  Process process(launch);
  process.wait_until_frozen();
  return process;
}

struct PooledFleet : InstalledLedger {
  Pooler pooler;

  PooledFleet() {
    configure(fmt::format(
        "tenant: {{column: tenant_id}}\nmove: {{max_pause: 60s}}\nrouter: {{pgbouncer: [{}]}}",
        pooler.entry()));
    ok({"install"});
  }

  void require_served_by(const std::string& shard) const {
    REQUIRE(wait_until(
        [&] { return try_write(shard).empty() && pooler.list_paused_aliases().empty(); }));
    REQUIRE(wait_until([&] { return try_write(shard == "s1" ? "main" : "s1") == "RS001"; }));
    CHECK(pooler.get_alias_database("tenant_1") == (*this)[shard].name());
    CHECK(owner() == shard);
  }
};

}  // namespace

TEST_CASE("after SIGKILL at any step of the pause, the tenant writes again with no command",
          "[F7]") {
  const auto [failpoint, owner] = GENERATE(table<std::string, std::string>({
      {"cutover-paused", "main"},
      {"cutover-reached", "main"},
      {"cutover-routed", "s1"},
      {"cutover-opened", "s1"},
  }));
  CAPTURE(failpoint);
  const PooledFleet fleet;
  Ledger ledger(fleet, {.isolations = {read_committed}, .url = fleet.pooler.url("tenant_1")});
  Process move = start_in_shell(fleet, R"(exec setsid "$@")", failpoint + ":freeze", move_first());
  const auto config_file = fleet.directory() / "pgreshard.yaml";
  const std::string config = read_file(config_file);
  write_file(config_file, "shards: [");

  REQUIRE(kill(-move.id(), SIGKILL) == 0);
  REQUIRE(wait_until([&] { return fleet.pooler.list_paused_aliases().empty(); }));
  write_file(config_file, config);
  fleet.require_served_by(owner);
  ledger.wait_for_writes();

  fleet.ok(move_first());
  fleet.ok({"cleanup", "--now"});
  ledger.require_intact(fleet["s1"]);
  CHECK(ledger.errors().empty());
}

TEST_CASE("every command that closes a guard has a watchdog process", "[F7]") {
  const InstalledLedger fleet;
  Arguments command;
  std::string failpoint = "cutover-routed";
  std::string owner = "s1";
  int tenant = 1;
  SECTION("worker") {
    fleet.kill_at("planned", move_first());
    command = {"worker"};
  }
  SECTION("rollback") {
    fleet.ok(move_first());
    command = {"rollback", "1"};
    owner = "main";
  }
  SECTION("rollback --accept-loss") {
    fleet.ok(move_first());
    command = {"rollback", "1", "--accept-loss"};
    failpoint = "lost-shard-fenced";
    owner = "main";
  }
  SECTION("place") {
    tenant = 9;
    command = {"place", "9", "--to", "s1"};
  }
  REQUIRE(fleet.run(command, {{"PGRESHARD_FAILPOINT", failpoint + ":kill"}}).code == killed_code);

  const std::string write =
      fmt::format("BEGIN; INSERT INTO accounts VALUES ({}, 77, 0); ROLLBACK", tenant);
  CHECK(wait_until([&] { return fleet[owner].app().sqlstate(write).empty(); }));
  CHECK(wait_until(
      [&] { return fleet[owner == "s1" ? "main" : "s1"].app().sqlstate(write) == "RS001"; }));
}

TEST_CASE("a watchdog process that runs late leaves a later attempt alone", "[F7]") {
  const std::string failpoint = GENERATE("watchdog-started", "watchdog-voided");
  const PooledFleet fleet;
  Process first = fleet.start(
      move_first(), {{"PGRESHARD_FAILPOINT", "cutover-closed:freeze," + failpoint + ":freeze"}});
  first.wait_until_frozen();
  const pid_t watchdog = find_watchdog(first);
  first.kill();
  REQUIRE(wait_until([&] { return get_process_state(watchdog) == 'T'; }));

  Process second = fleet.freeze_at("cutover-reached", move_first());
  kill(watchdog, SIGCONT);
  wait_for_exit(watchdog);
  CHECK(fleet.try_write("main") == "RS002");
  CHECK(fleet.try_write("s1") == "RS002");
  CHECK(fleet.pooler.list_paused_aliases() == Row{"tenant_1"});

  second.thaw();
  require_exit(second, 0);
  CHECK_THAT(second.err(), !Catch::Contains("voided"));
  fleet.require_served_by("s1");
}

TEST_CASE("a command that is killed while it aborts its attempt is recovered", "[F7]") {
  const PooledFleet fleet;
  Process move = fleet.start(
      move_first(), {{"PGRESHARD_FAILPOINT", "cutover-closed:freeze,cutover-voided:kill"}});
  move.wait_until_frozen();
  fleet["main"].run("CREATE TYPE changes_the_fingerprint AS (id int)");
  move.thaw();
  REQUIRE(move.wait().code == killed_code);
  fleet.require_served_by("main");
}

TEST_CASE("the watchdog process opens the destination while the source is down", "[F7]") {
  Server source;
  const InstalledFleet fleet(
      {.schema = make_ledger_schema(), .shards = {{"main"}, {"s1", "", &source}}});
  fleet.ok(move_first());
  Process rollback = fleet.freeze_at("cutover-routed", {"rollback", "1"});
  const pid_t watchdog = find_watchdog(rollback);
  source.crash();
  rollback.kill();
  CHECK(wait_until([&] { return fleet["main"].app().sqlstate(insert_entry("new")).empty(); }));

  source.start();
  wait_for_exit(watchdog);
  CHECK(fleet["s1"].app().sqlstate(insert_entry("stale")) == "RS001");
}

TEST_CASE("a watchdog process that has died is replaced before the pause", "[F7]") {
  const InstalledLedger fleet;
  Process move =
      fleet.start(move_first(), {{"PGRESHARD_FAILPOINT", "armed:freeze,cutover-closed:kill"}});
  move.wait_until_frozen();
  const pid_t watchdog = find_watchdog(move);
  kill(watchdog, SIGKILL);
  wait_for_exit(watchdog);
  move.thaw();
  REQUIRE(move.wait().code == killed_code);
  CHECK(wait_until([&] { return fleet.try_write("main").empty(); }));
}

TEST_CASE("repeated SIGHUP in the pause stops a command cleanly, also with no terminal", "[F7]") {
  const PooledFleet fleet;
  const auto terminal = fleet.directory() / "terminal";
  REQUIRE(mkfifo(terminal.c_str(), S_IRWXU) == 0);
  Process reader({.command = {"cat", terminal}});
  Process move = start_in_shell(fleet, R"(exec "$@" >terminal 2>&1)",
                                "cutover-paused:freeze,cutover-routed:freeze", move_first());
  // Only the command itself can end the pause now.
  const pid_t watchdog = find_watchdog(move);
  kill(watchdog, SIGKILL);
  reader.kill();

  move.signal(SIGHUP);
  move.thaw();
  move.wait_until_frozen();
  move.signal(SIGHUP);
  move.thaw();
  CHECK(move.wait().code == 3);
  fleet.require_served_by("s1");
}

TEST_CASE("under nohup, SIGHUP does not stop a command", "[F7]") {
  const InstalledLedger fleet;
  Process move = start_in_shell(fleet, R"(exec nohup "$@")", "backfill-chunk:freeze", move_first());
  move.signal(SIGHUP);
  move.thaw();
  require_exit(move, 0);
  CHECK(fleet.owner() == "s1");
}

TEST_CASE("SIGTSTP in the pause suspends a command only after it", "[F7]") {
  const InstalledLedger fleet("max_pause: 60s");
  // The kernel discards SIGTSTP in an orphaned process group, which the test's own may be.
  Process move = start_in_shell(fleet, R"(exec python3 -c 'import os, signal, sys
os.setpgid(0, 0)
signal.signal(signal.SIGTSTP, signal.SIG_DFL)
os.execv(sys.argv[1], sys.argv[1:])' "$@")",
                                "cutover-prepared:freeze", move_first());
  Client writer = fleet["main"].app();
  writer.run("BEGIN;" + insert_entry("delays the pause"));
  move.thaw();
  REQUIRE(wait_until([&] {
    return fleet["main"].count("pg_stat_activity",
                               "datname = current_database() AND wait_event = 'advisory'") > 0;
  }));
  move.signal(SIGTSTP);
  writer.run("COMMIT");

  move.wait_until_frozen();
  CHECK(fleet.try_write("s1") == "");
  move.thaw();
  require_exit(move, 0);
}

}  // namespace pgreshard::test
