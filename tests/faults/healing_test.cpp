#include "tests/faults/proxy.hpp"
#include "tests/support/harness.hpp"

namespace pgreshard::test {
namespace {

const Arguments healing_move{"move", "1", "--to", "s1"};

Outcome require_healed(const Fleet& fleet, Process& move, Ledger& ledger) {
  move.thaw();
  Outcome outcome = move.wait();
  INFO(outcome);
  REQUIRE(outcome.code == 0);
  CHECK(fleet.json({"route", "1"})["write"] == "s1");
  ledger.wait_for_writes();
  ledger.require_intact(fleet["s1"]);
  CHECK(fleet.find_leaked_objects() == "");
  return outcome;
}

}  // namespace

TEST_CASE("a move outlasts connections that stall, and logs each retry") {
  const std::string shard = GENERATE("main", "s1");  // main also holds the directory
  const InstalledFleet fleet({.schema = make_ledger_schema()});
  Proxy proxy(fleet, shard);

  Process move = fleet.freeze_at("backfill-chunk", healing_move);
  Client bystander = fleet[shard].owner();
  proxy.stall();
  Ledger ledger(fleet, {.isolations = {read_committed}});
  const Outcome outcome = require_healed(fleet, move, ledger);
  CHECK(bystander.sqlstate("SELECT") == "");
  CHECK(outcome.has_event("retry.connection.lost"));
}

TEST_CASE("a move outlasts a crash of either server") {
  Server server;
  const bool is_source = GENERATE(true, false);
  const InstalledFleet fleet({.schema = make_ledger_schema(),
                              .shards = {{.name = "main", .server = is_source ? &server : nullptr},
                                         {.name = "s1", .server = is_source ? nullptr : &server}}});
  Ledger ledger(fleet);

  Process move = fleet.freeze_at("cutover-closed", healing_move);
  server.crash();
  move.thaw();
  REQUIRE(wait_until([&] { return move.has_event("retry"); }));
  server.start();
  require_healed(fleet, move, ledger);
}

TEST_CASE("a route whose commit is not answered is looked up, and not committed again", "[E7]") {
  const InstalledFleet fleet({.schema = make_ledger_schema()});
  Proxy proxy(fleet, "main");
  Ledger ledger(fleet);

  Process move = fleet.freeze_at("cutover-reached", healing_move);
  const std::string attempt = "SELECT attempt FROM pgreshard.tenant_routes WHERE tenant = '1'";
  const std::int64_t epoch = fleet["main"].number(attempt);
  proxy.drop_reply_to("commit_attempt");
  require_healed(fleet, move, ledger);
  CHECK(proxy.lost_replies() == 1);
  CHECK(fleet.json({"route", "1"})["epoch"] == epoch);
}

TEST_CASE("install and an audit outlast a connection that is cut") {
  const Fleet fleet({.schema = make_ledger_schema()});
  Proxy proxy(fleet, "s1");
  proxy.drop_reply_to("INSERT INTO pgreshard.this_shard");
  CHECK(fleet.ok({"install"}).has_event("retry"));
  proxy.drop_reply_to("AND NOT active");
  CHECK(fleet.ok({"verify"}).has_event("retry"));
  CHECK(proxy.lost_replies() == 2);
}

TEST_CASE("a long wait for a server that is working is no stall, and Ctrl-C ends it") {
  Server server("log_connections = on");
  const InstalledFleet fleet(
      {.schema = make_ledger_schema(), .shards = {{.name = "main", .server = &server}}});
  Client holder = fleet["main"].admin();
  holder.run("BEGIN; LOCK pgreshard.tenant_routes");

  Process waiting_route = fleet.start({"route", "1"});
  // One more question than it takes to give a stalled connection up.
  const auto asked_three_times = [&] {
    const std::string log = server.log();
    std::size_t place = 0;
    for (int i = 0; i < 3 && place != std::string::npos; ++i) {
      place = log.find("pgreshard watchdog", place + 1);
    }
    return place != std::string::npos;
  };
  REQUIRE(wait_until(asked_three_times));
  Process impatient = fleet.start({"route", "1"});
  REQUIRE(wait_until([&] { return fleet["main"].count("pg_locks", "NOT granted") == 2; }));
  const Outcome stopped = impatient.interrupt();
  CHECK(stopped.code == 3);
  CHECK(stopped.has_problem("interrupted"));

  holder.run("COMMIT");
  CHECK(waiting_route.wait().code == 0);
}

TEST_CASE("a wait continues, with a warning, while the server refuses new connections") {
  const InstalledFleet fleet({.schema = make_ledger_schema()});
  Client holder = fleet["main"].admin();
  holder.run("BEGIN; LOCK pgreshard.tenant_routes");
  Process route = fleet.start({"route", "1"});
  REQUIRE(wait_until([&] { return fleet["main"].count("pg_locks", "NOT granted") == 1; }));

  fleet["main"].admin().run("ALTER DATABASE " + fleet["main"].name() + " CONNECTION LIMIT 0");
  CHECK(wait_until([&] { return route.has_event("connection.probe-failed"); }));

  fleet["main"].admin().run("ALTER DATABASE " + fleet["main"].name() + " CONNECTION LIMIT -1");
  holder.run("COMMIT");
  CHECK(route.wait().code == 0);
}

}  // namespace pgreshard::test
