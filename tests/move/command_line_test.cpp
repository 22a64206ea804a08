#include "tests/move/scenario.hpp"

namespace pgreshard::test {
namespace {

std::string dump_both(const Fleet& fleet) {
  return dump(fleet["main"]) + dump(fleet["s1"]);
}

// Returns what the dry run printed.
std::string require_no_effect(const Fleet& fleet, Arguments arguments) {
  arguments.emplace_back("--dry-run");
  const auto before = dump_both(fleet);
  std::string text = fleet.ok(arguments).out;
  CHECK_FALSE(text.empty());
  CHECK_FALSE(fleet.json(arguments).empty());
  const bool unchanged = dump_both(fleet) == before;
  INFO(arguments.front());
  REQUIRE(unchanged);
  return text;
}

}  // namespace

TEST_CASE("a dry run says what it would do, and writes nothing") {
  const Fleet fleet({.schema = make_ledger_schema()});
  require_no_effect(fleet, {"install"});
  fleet.ok({"install"});
  CHECK_THAT(require_no_effect(fleet, move_first()),
             Catch::Contains("s1") && Catch::Contains("lock", Catch::CaseSensitive::No));

  fleet.kill_at("backfill-chunk", move_first({"--until", "verify"}));
  require_no_effect(fleet, {"resume"});
  require_no_effect(fleet, {"abort", "1"});
  fleet.ok({"resume"});
  require_no_effect(fleet, {"cutover", "1"});
  fleet.ok({"cutover", "1"});
  require_no_effect(fleet, {"cleanup", "1", "--now"});
}

TEST_CASE("wrong usage exits 2, a refusal exits 1, and neither changes anything") {
  const InstalledLedger fleet;
  const auto before = dump_both(fleet);

  CHECK(fleet.expect(2, {"move", "1"}).output_contains("--to"));
  CHECK(fleet.expect_problem(2, "usage", {"move", "1", "--to", "s9"}).output_contains("s9"));
  CHECK(fleet.expect_problem(2, "usage", move_first({"--until", "lunch"}))
            .output_contains("backfill"));
  CHECK(fleet.expect_problem(2, "config", move_first({"-c", "absent.yaml"}))
            .output_contains("absent.yaml"));
  CHECK(fleet.expect_problem(2, "usage", {"move", "one", "--to", "s1"}).output_contains("one"));
  fleet.expect_problem(1, "move.not-found", {"cutover", "1"});
  CHECK(fleet.expect(1, {"abort", "1", "--json"}).json().contains("error"));
  CHECK(fleet.expect(2, {"move", "1", "--json"}).json().at("error") == "--to is required");
  CHECK(fleet.expect(2, {"mvoe", "--json"}).json().contains("error"));

  const bool unchanged = dump_both(fleet) == before;
  CHECK(unchanged);
}

TEST_CASE("a move before install says what to run") {
  const Fleet fleet({.schema = make_ledger_schema()});
  for (const Arguments& command : {move_first(), Arguments{"resume"}, Arguments{"status"}}) {
    CHECK(fleet.expect_problem(1, "installed.no-directory", command)
              .output_contains("pgreshard install"));
  }
}

TEST_CASE("a shard that is down is named, with exit code 3") {
  Server server;
  const InstalledFleet fleet(
      {.schema = make_ledger_schema(), .shards = {{"main"}, {"s1", "", &server}}});
  server.stop();
  CHECK(fleet.expect_problem(3, "connection.unreachable", move_first()).output_contains("s1"));
  CHECK(fleet.json({"route", "1"}).at("write") == "main");

  server.start();
  fleet.ok(move_first());
  require_same_rows(fleet["main"], fleet["s1"], ledger_tables, "tenant_id = 1");
}

TEST_CASE("progress is a bar on a terminal, and plain lines elsewhere") {
  const InstalledLedger fleet;
  const Outcome plain = fleet.ok(move_first());
  CHECK_THAT(plain.err, Catch::Contains("backfill"));
  CHECK(plain.err.find_first_of("\r\x1b") == std::string::npos);

  // The limit on the rate makes the copy last long enough to have a rate and a time left.
  write_file(fleet.directory() / "slow.yaml",
             read_file(fleet.directory() / "pgreshard.yaml") + "throttle: {max_rate: 100kB/s}\n");
  const Outcome terminal = run_checked(
      {.command = {"script", "--quiet", "--return", "/dev/null", "--command",
                   "stty cols 200; \"$PGRESHARD\" -c slow.yaml move 2 --to s1 --until backfill"},
       .environment = {{"PGRESHARD", get_binary_path()}, {"SHELL", "/bin/sh"}},
       .directory = fleet.directory()});
  CHECK_THAT(terminal.out,
             Catch::Contains("\x1b[K[#") && Catch::Contains("B/s") && Catch::Contains(" left"));
}

}  // namespace pgreshard::test
