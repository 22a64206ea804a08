#include <libpq-fe.h>

#include "tests/move/scenario.hpp"

namespace pgreshard::test {
namespace {

std::vector<nlohmann::json> collect_notifications(Client& listener) {
  listener.run("SELECT");
  std::vector<nlohmann::json> payloads;
  while (PGnotify* notice = PQnotifies(listener.handle())) {
    payloads.push_back(nlohmann::json::parse(notice->extra));
    PQfreemem(notice);
  }
  return payloads;
}

bool wait_for_read_route(const Fleet& fleet, const std::string& shard) {
  Client app = fleet["main"].app();
  return wait_until(
      [&] { return app.value("SELECT read_shard FROM pgreshard.route('1')") == shard; });
}

}  // namespace

TEST_CASE("an application learns of a cutover from the directory and from the shards") {
  const InstalledLedger fleet;
  Client listener = fleet["main"].app();
  listener.run("LISTEN pgreshard_routes");
  const auto standing = [&](const std::string& shard) {
    Client app = fleet[shard].app();
    return app.value("SELECT pgreshard.owns('1')") +
           app.sqlstate("SELECT pgreshard.assert_owner('1')");
  };

  fleet.ok(move_first({"--until", "verify"}));
  CHECK(standing("main") == "t");
  CHECK(standing("s1") == "fRS001");
  Process cutover = fleet.freeze_at("cutover-opened", {"cutover", "1"});
  CHECK(standing("main") == "fRS002");
  cutover.thaw();
  require_exit(cutover, 0);
  CHECK(standing("main") == "fRS001");
  CHECK(standing("s1") == "t");

  const auto route = fleet.json({"route", "1"});
  CHECK(collect_notifications(listener) == std::vector{route});
  CHECK(listener.rows("SELECT * FROM pgreshard.route('1')") ==
        Rows{{"s1", "s1", route["epoch"].dump()}});
  CHECK(listener.column("SELECT write_shard FROM pgreshard.routes ORDER BY tenant") ==
        Row{"s1", "main", "main"});
}

TEST_CASE("owns() works on a replica") {
  Server primary;
  const InstalledFleet fleet(
      {.schema = make_ledger_schema(), .shards = {{"main"}, {"s1", "", &primary}}});
  fleet.ok(move_first());
  const auto standby = primary.standby();
  Client reader(standby->url(fleet["s1"].name(), app_role));
  CHECK(reader.rows("SELECT pgreshard.owns('1'), pgreshard.owns('2')") == Rows{{"t", "f"}});
  CHECK(reader.sqlstate("SELECT pgreshard.assert_owner('2')") == "RS001");
}

TEST_CASE("flipped reads see whole transactions, and expire when replay dies") {
  const InstalledLedger fleet("read_soak: 1h");
  Ledger ledger(fleet);
  Client listener = fleet["main"].app();
  listener.run("LISTEN pgreshard_routes");
  Process move = fleet.start(move_first());
  REQUIRE(wait_for_read_route(fleet, "s1"));
  CHECK(fleet.owner() == "main");
  CHECK(collect_notifications(listener).at(0)["read"] == "s1");

  Client reader = fleet["s1"].app();
  const std::string totals = "SELECT sum(balance), (SELECT count(*) FROM entries) FROM accounts";
  const auto first = std::stoll(reader.rows(totals)[0][0]);
  bool torn = false;
  CHECK(wait_until([&] {
    const Row seen = reader.rows(totals)[0];
    torn = torn || seen[0] != seen[1];
    return std::stoll(seen[0]) > first + 100;
  }));
  CHECK_FALSE(torn);

  move.kill();
  CHECK(wait_for_read_route(fleet, "main"));
}

TEST_CASE("flipped reads expire while replay is blocked, and return when it has caught up") {
  const InstalledLedger fleet("read_soak: 1h");
  Ledger ledger(fleet);
  Process move = fleet.start(move_first());
  REQUIRE(wait_for_read_route(fleet, "s1"));
  Client blocker = fleet["s1"].owner();
  blocker.run("BEGIN; LOCK accounts, entries, drafts IN SHARE MODE");
  CHECK(wait_for_read_route(fleet, "main"));
  blocker.run("COMMIT");
  CHECK(wait_for_read_route(fleet, "s1"));
}

TEST_CASE("after flip --back a move waits for an operator") {
  const InstalledLedger fleet("read_soak: 1h");
  Process move = fleet.start(move_first());
  REQUIRE(wait_for_read_route(fleet, "s1"));
  fleet.ok({"flip", "1", "--back"});
  CHECK(fleet.json({"route", "1"})["read"] == "main");
  fleet.ok({"resume"});
  CHECK(fleet.json({"route", "1"})["read"] == "main");
  fleet.ok({"cutover", "1"});
  CHECK(fleet.owner() == "s1");
}

}  // namespace pgreshard::test
