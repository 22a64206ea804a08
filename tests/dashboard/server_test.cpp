#include <regex>

#include "tests/dashboard/scenario.hpp"
#include "tests/move/scenario.hpp"
#include "tests/reference/scenario.hpp"

namespace pgreshard::test {

TEST_CASE("a worker's metrics report a move, and an outage of the directory") {
  Server server;
  const InstalledFleet fleet(
      {.schema = make_ledger_schema(), .shards = {{.name = "main", .server = &server}, {"s1"}}});
  fleet.ok(move_first());
  fleet.ok({"verify"});
  const HttpService worker(fleet, "worker");
  worker.wait_for_metric("pgreshard_tenants_in_stage{stage=\"hold\"} 1\n");
  worker.wait_for_metric("pgreshard_verify_result{result=\"clean\"} 1\n");
  worker.wait_for_metric(R"(pgreshard_move_pause_seconds{from="main",move="1",to="s1"} )");

  server.stop();
  worker.wait_for_metric("pgreshard_directory_up 0\n");
  worker.wait_for_metric("pgreshard_shard_up{shard=\"main\"} 0\n");
  CHECK_THAT(fetch(worker.url + "metrics"), !Catch::Contains("pgreshard_problems"));
  server.start();
}

TEST_CASE("a running dashboard reports a shard that is added later") {
  InstalledLedger fleet;
  const HttpService dashboard(fleet, "dashboard");
  fleet.add_shard({"s2"});
  fleet.ok({"install"});
  dashboard.wait_for_metric("pgreshard_shard_up{shard=\"s2\"} 1\n");
}

TEST_CASE("the page and the metrics show the lag of the reference rows", "[G12]") {
  const MembershipFleet fleet;
  const HttpService dashboard(fleet, "dashboard");
  const Browser page(dashboard.url);
  fleet["main"].app().run("UPDATE users SET password = 'new'");
  dashboard.wait_for_metric("pgreshard_problems{check=\"shared-rows\"} 2\n");
  page.wait_for_text("#shards", {"not streaming"});

  const Process worker = fleet.start_worker();

  dashboard.wait_for_metric(R"(pgreshard_shared_rows_lag_seconds{rows="reference",shard="s1"} )");
  dashboard.wait_for_metric("pgreshard_problems{check=\"shared-rows\"} 0\n");
  page.wait_for_text("#shards", {"Lag of reference rows"});
}

TEST_CASE("the dashboard only reads, under loopback's names, on a port of its own") {
  const InstalledLedger fleet;
  const HttpService dashboard(fleet, "dashboard");
  const auto status = [&](Arguments more) {
    more.insert(more.end(), {"--output", "/dev/null", "--write-out", "%{http_code}"});
    return fetch(dashboard.url + "state", more);
  };
  CHECK(status({}) == "200");
  CHECK(status({"--header", "Host: localhost:8000"}) == "200");
  CHECK(status({"--header", "Host: localhost.example"}) == "403");
  CHECK(status({"--data", ""}) == "404");
  for (const std::string name : {"seven", "1%00", "%FF", "99999999999999999999"}) {
    CAPTURE(name);
    const std::string url = dashboard.url + "tenant?name=" + name;
    CHECK(wait_until([&] { return nlohmann::json::parse(fetch(url)).at("result") == "invalid"; }));
  }

  CHECK(fleet.expect(2, {"dashboard", "--listen", dashboard.address}).output_contains("in use"));
  CHECK(fleet.expect(2, {"dashboard", "--listen", "9470"}).output_contains("HOST:PORT"));
  CHECK(fleet.expect(2, {"dashboard", "--listen", "127.0.0.1:70000"}).output_contains("HOST:PORT"));
}

TEST_CASE("the alert rules are valid, and every metric that they name is documented") {
  const auto path = get_source_path("packaging/alerts.yaml");
  run_checked({.command = {"promtool", "check", "rules", path}});
  const std::string rules = read_file(path);
  const std::string manual = read_file(get_source_path("docs/monitoring.md"));
  const std::regex metric(R"(pgreshard_(\w+))");
  for (std::sregex_iterator each(rules.begin(), rules.end(), metric), end; each != end; ++each) {
    CHECK_THAT(manual, Catch::Contains('`' + each->str(1) + '`'));
  }
}

}  // namespace pgreshard::test
