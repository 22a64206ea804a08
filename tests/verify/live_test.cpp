#include "tests/verify/shop.hpp"

namespace pgreshard::test {
namespace {

// Tenant 1 is copied, in chunks so small that a comparison takes several rounds.
struct SmallChunkLedger : InstalledFleet {
  SmallChunkLedger()
      : InstalledFleet(
            {.schema = make_ledger_schema(2, 6000), .config = "tenant: {column: tenant_id}"}) {
    ok({"move", "1", "--to", "s1", "--until", "replay"});
    configure("tenant: {column: tenant_id}\nmove: {chunk_size: 2kB, lanes: 2}");
  }
};

}  // namespace

TEST_CASE("verification under live writes raises no false alarm and misses nothing") {
  const SmallChunkLedger fleet;
  std::optional<Process> follower;
  if (GENERATE(false, true)) {
    follower.emplace(fleet.start({"move", "1", "--to", "s1", "--until", "replay", "--follow"}));
  }
  Ledger ledger(fleet, {.tenant = 1});
  for (int run = 0; run < 2; ++run) {
    ledger.wait_for_writes();
    fleet.ok({"verify", "1"});
  }

  tamper(fleet["s1"], "UPDATE entries SET token = 'bad' WHERE id = 5001");
  const auto found = fleet.expect(1, {"verify", "1", "--json"}).json().at("differences");
  REQUIRE(found.size() == 1);
  REQUIRE(found.at(0).at("examples").size() == 1);
  CHECK(found.at(0).at("examples").at(0).at("key").at("id") == "5001");
  fleet.ok({"verify", "1", "--repair"});

  if (follower) {
    CHECK(follower->running());
    follower->interrupt();
  }
  fleet.ok({"move", "1", "--to", "s1"});
  ledger.wait_for_writes();
  ledger.require_intact(fleet["s1"]);
  require_same_rows(fleet["main"], fleet["s1"], {"entries"}, "id = 5001");
}

TEST_CASE("a killed verification resumes at its stored position") {
  const SmallChunkLedger fleet;
  const int all = fleet.json({"verify", "1"}).at("rows");
  fleet.kill_at("verify-round", {"verify", "1"});
  const int rest = fleet.json({"verify", "1"}).at("rows");
  CHECK(rest > 0);
  CHECK(rest < all);
  CHECK(fleet.json({"verify", "1"}).at("rows") == all);
}

TEST_CASE("runs that are out of time cover every row once between them", "[D4]") {
  SmallChunkLedger fleet;
  fleet.configure("tenant: {column: tenant_id}\nmove: {chunk_size: 32kB}");
  int rows = 0;
  int runs = 0;
  for (int code = 3; code == 3 && runs < 100; ++runs) {
    const Outcome outcome = fleet.run({"verify", "--max-time", "0s", "--json"});
    rows += outcome.json().at("rows").get<int>();
    code = outcome.code;
    REQUIRE((code == 3 || code == 0));
  }
  CHECK(runs > 5);
  CHECK(runs < 100);
  CHECK(rows == 6000 + 9 + 9);
}

TEST_CASE("two runs may overlap") {
  const SmallChunkLedger fleet;
  Ledger ledger(fleet, {.tenant = 1});
  Process first = fleet.start({"verify"});
  fleet.ok({"verify"});
  const Outcome outcome = first.wait();
  INFO(outcome);
  CHECK(outcome.code == 0);
  CHECK(fleet.json({"verify", "--history"}).at("runs").size() == 2);
}

TEST_CASE("moves, rollbacks and cleanups that pass by raise no alarm") {
  const InstalledFleet fleet({.schema = make_ledger_schema()});
  Ledger ledger(fleet, {.tenant = 1});
  const std::vector<Arguments> steps{{"move", "1", "2", "--to", "s1"},
                                     {"rollback", "1"},
                                     {"move", "3", "--to", "s1"},
                                     {"cleanup", "--now", "1", "2", "3"}};
  for (const Arguments& step : steps) {
    Process command = fleet.start(step);
    do {
      const Outcome audit = fleet.run({"verify"});
      INFO(step.front() << audit);
      REQUIRE((audit.code == 0 || audit.code == 3));
    } while (command.running());
    const Outcome outcome = command.wait();
    INFO(outcome);
    REQUIRE(outcome.code == 0);
  }
  fleet.ok({"verify"});
  ledger.require_intact(fleet["main"]);
}

TEST_CASE("a table that is rewritten in mid-comparison is no difference", "[C10]") {
  const SmallChunkLedger fleet;
  Process verify = fleet.freeze_at("verify-round", {"verify", "1"});
  fleet["main"].run("ALTER TABLE entries ALTER token TYPE varchar(500) USING upper(token)");
  fleet["s1"].run("ALTER TABLE entries ALTER token TYPE varchar(500) USING upper(token)");
  verify.thaw();
  const Outcome outcome = verify.wait();
  INFO(outcome);
  CHECK(outcome.code == 0);
}

}  // namespace pgreshard::test
