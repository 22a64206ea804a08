#include <fmt/chrono.h>

#include "tests/fence/scenario.hpp"

namespace pgreshard::test {
namespace {

struct HookedLedger : InstalledLedger {
  // Each hook runs `script` with sh, in the fleet's directory.
  HookedLedger(const std::string& before, const std::string& after,
               const std::string& timeout = "60s") {
    configure(
        fmt::format("tenant: {{column: tenant_id}}\nhooks:\n  timeout: {}\n"
                    "  before_cutover: [sh, -c, '{}']\n  after_cutover: [sh, -c, '{}']",
                    timeout, before, after));
  }
};

std::string make_window_from_now(int first_hour, int last_hour) {
  const auto at = [](int hours) { return fmt::gmtime(std::time(nullptr) + hours * 3600); };
  return fmt::format("cutover_window: \"{:%H:%M}-{:%H:%M} UTC\"", at(first_hour), at(last_hour));
}

}  // namespace

TEST_CASE("a cutover lets go of a long writer, names it, and tries again", "[E4]") {
  const std::string isolation = GENERATE(read_committed, repeatable_read);
  const InstalledLedger fleet("max_pause: 300ms");
  Process move = fleet.freeze_at("cutover-prepared", move_first());
  Client slow = fleet["main"].app();
  const std::string pid = get_pid(slow);
  slow.run("BEGIN ISOLATION LEVEL " + isolation + ";" + insert_entry("slow"));
  move.thaw();

  require_blocked_by(fleet, move, pid);
  Ledger ledger(fleet);
  ledger.wait_for_writes();
  CHECK(fleet.owner() == "main");
  slow.run("COMMIT");
  require_exit(move, 0);
  CHECK(fleet["s1"].count("entries", "token = 'slow'") == 1);
  ledger.require_intact(fleet["s1"]);
  CHECK(fleet.json({"status"}).dump().contains("\"pause_ms\":"));
}

TEST_CASE("a destination that dies in the pause leaves the tenant writing on the source") {
  Server doomed;
  const InstalledFleet fleet(
      {.schema = make_ledger_schema(), .shards = {{"main"}, {"s1", "", &doomed}}});
  Ledger ledger(fleet);
  Process move = fleet.freeze_at("cutover-closed", move_first());
  doomed.crash();
  move.thaw();
  ledger.wait_for_writes();
  move.kill();

  doomed.start();
  fleet.ok(move_first());
  ledger.wait_for_writes();
  ledger.require_intact(fleet["s1"]);
}

TEST_CASE("a move waits for its cutover window, which an explicit cutover ignores") {
  const InstalledLedger fleet(make_window_from_now(2, 3));
  Process move = fleet.start(move_first());
  require_blocked_by(fleet, move, "window");
  CHECK(fleet.owner() == "main");
  CHECK(fleet.try_write("main") == "");
  fleet.ok({"cutover", "1"});
  CHECK(fleet.owner() == "s1");
}

TEST_CASE("a move cuts over inside a window that spans midnight or not") {
  const InstalledLedger fleet(make_window_from_now(GENERATE(-1, -22), 1));
  fleet.ok(move_first());
  CHECK(fleet.owner() == "s1");
}

TEST_CASE("hooks get the facts, no secret, and no say in the output") {
  const HookedLedger fleet("env > before; echo noise", "env > after");
  const Outcome outcome =
      fleet.run(move_first({"--json"}), {{"PGPASSWORD", "hunter2"},
                                         {"S9_URL", "postgresql://u:hunter2@127.0.0.1/d"},
                                         {"S8_URL", "dbname=d password=hunter2"},
                                         {"CHAT_ROOM", "ops"}});
  REQUIRE(outcome.code == 0);
  CHECK(outcome.json().is_object());
  for (const char* file : {"before", "after"}) {
    CHECK_THAT(read_file(fleet.directory() / file),
               Catch::Contains("PGRESHARD_TENANT") && Catch::Contains("=s1\n") &&
                   Catch::Contains("CHAT_ROOM=ops") && !Catch::Contains("hunter2"));
  }
}

TEST_CASE("a hook that fails or hangs stops the cutover") {
  const HookedLedger fleet(GENERATE("exit 4", "exec sleep 600"), "touch after", "300ms");
  fleet.expect_problem(1, "hook", move_first());
  CHECK(fleet.owner() == "main");
  CHECK(fleet.try_write("main") == "");
  CHECK(fleet.stage() == "verify");
  CHECK_FALSE(exists(fleet.directory() / "after"));
}

TEST_CASE("the hook after a cutover runs even if the process is killed first") {
  const HookedLedger fleet("true", "touch after");
  fleet.kill_at("cutover-resumed", move_first());
  fleet.ok({"resume"});
  CHECK(exists(fleet.directory() / "after"));
}

}  // namespace pgreshard::test
