#include "tests/dashboard/scenario.hpp"

namespace pgreshard::test {
namespace {

std::string make_uuid(int number) {
  return fmt::format("abcdef00-0000-4000-8000-{:012}", number);
}

std::string make_uppercase_uuid(int number) {
  return fmt::format("ABCDEF00-0000-4000-8000-{:012}", number);
}

void check_search_answers(const Browser& page) {
  search_tenant(page, make_uuid(99));
  page.wait_for_text("#tenant", {"No tenant " + make_uuid(99)});
  search_tenant(page, "abc");
  page.wait_for_text("#tenant", {"“abc” is not a tenant id", "type uuid"});
  CHECK_THAT(page.get_text("#tenant"), !Catch::Contains("syntax"));
  search_tenant(page, make_uuid(1) + "#3");
  page.wait_for_text("#tenant", {"No bucket"});
  search_tenant(page, make_uppercase_uuid(1));
  page.wait_for_text("#tenant", {"Tenant " + make_uuid(1), "writes on main"});
}

void check_split_tenant(const Fleet& fleet, const Browser& page) {
  fleet.ok({"split", make_uuid(2), "--by", "events.user_id", "--buckets", "4", "--to", "main,s1"});
  search_tenant(page, make_uuid(2));
  for (const std::string shard : {"main", "s1"}) {
    const auto buckets = fleet["main"].admin().column(
        fmt::format("SELECT split_part(tenant, '#', 2) FROM pgreshard.routes "
                    "WHERE tenant LIKE '%#%' AND write_shard = '{}' ORDER BY 1",
                    shard));
    REQUIRE(buckets.size() == 2);
    const bool is_range = std::stoi(buckets[0]) + 1 == std::stoi(buckets[1]);
    page.wait_for_text("#tenant tr",
                       {shard + '\t', buckets[0] + (is_range ? "–" : ", ") + buckets[1]});
  }
}

/// Only an id that is not in canonical form needs the table that this locks.
void check_slow_search_is_discarded(const Fleet& fleet, const Browser& page) {
  Client blocker = fleet["main"].admin();
  blocker.run("BEGIN; LOCK pgreshard.this_shard");
  search_tenant(page, make_uppercase_uuid(1));
  const std::string is_lookup =
      "query LIKE 'SELECT tenant_type FROM%' AND wait_event_type = 'Lock'";
  REQUIRE(wait_until([&] { return fleet["main"].count("pg_stat_activity", is_lookup) > 0; }));
  search_tenant(page, make_uuid(3));
  page.wait_for_text("#tenant", {"Tenant " + make_uuid(3)});
  page.evaluate(R"(void new MutationObserver(() => {
      window.hasChangedTenant ||= !document.querySelector('#tenant h3').innerText.endsWith('3');
    }).observe(document.querySelector('#tenant'), {childList: true}))");

  blocker.run("ROLLBACK");

  page.evaluate("performance.clearResourceTimings()");
  page.wait_for_condition("performance.getEntriesByName(location.origin + '/state').length >= 2");
  CHECK(page.evaluate("Boolean(window.hasChangedTenant)") == false);
}

void check_failed_verification(const Fleet& fleet, const Browser& page) {
  Client shard = fleet["s1"].admin();
  shard.run("SET session_replication_role = replica");
  shard.run(fmt::format("INSERT INTO events VALUES ('{}', 0, 0)", make_uuid(1)));
  const auto problem = fleet.expect(1, {"verify", "--json"}).json().at("problems").at(0);

  page.wait_for_text("#alarms", {"pgreshard verify", problem.at("object")});
  page.wait_for_text("#alarms li", {problem.at("object"), "Remedy: "});
  page.wait_for_condition("document.querySelector('[role=status].bad')");
  check_narrow_layout(page);
  shard.run("DELETE FROM events WHERE user_id = 0");
}

void check_blocked_directory(const Fleet& fleet, const Browser& page) {
  Client blocker = fleet["main"].admin();
  blocker.run("BEGIN; LOCK pgreshard.move_tenants");
  page.wait_for_text(status_selector, {"The directory does not answer"});
  page.wait_for_text("#tenant", {"Stale"});
  wait_for_dimming(page, "#moves", true);
  blocker.run("ROLLBACK");
  wait_for_dimming(page, "#moves", false);
}

/// Has promtool evaluate packaging/alerts.yaml on the series of `metrics`, each held for 5 minutes.
void require_shard_down_alert(const std::string& metrics, const std::string& shard) {
  nlohmann::json test{{"interval", "1m"}, {"input_series", nlohmann::json::array()}};
  const std::regex sample(R"(\n(pgreshard_\S+) (\d+)(?=\n))");
  for (std::sregex_iterator each(metrics.begin(), metrics.end(), sample), end; each != end;
       ++each) {
    test["input_series"].push_back({{"series", each->str(1)}, {"values", each->str(2) + "x5"}});
  }
  nlohmann::json& expected = test["alert_rule_test"][0];
  expected = {{"eval_time", "3m"}, {"alertname", "PgreshardShardDown"}};
  expected["exp_alerts"][0] = {
      {"exp_labels", {{"shard", shard}, {"severity", "warning"}}},
      {"exp_annotations", {{"summary", fmt::format("Shard {} does not answer.", shard)}}}};
  nlohmann::json file;
  file["rule_files"][0] = get_source_path("packaging/alerts.yaml");
  file["tests"][0] = test;
  const auto path = create_temp_directory() / "alerts_test.yaml";
  write_file(path, file.dump());
  run_checked({.command = {"promtool", "test", "rules", path}});
}

/// The Kubernetes deployment runs only workers, so the alert must fire on a worker's metrics.
void check_shard_outage(const Fleet& fleet, const Browser& page, Server& server) {
  const HttpService worker(fleet, "worker");
  page.wait_for_text("#moves .move", {make_uuid(3), "in one pause"});
  page.wait_for_condition("!document.querySelector('#alarms').innerText.includes('slot')");
  page.wait_for_condition(R"(/Measured \d+\s(s|min) ago/.test(document.body.innerText))");
  page.evaluate(R"(void new MutationObserver(() => {
      const text = document.querySelector('#alarms').innerText;
      window.hasBlamedWorker ||= text.includes('nobody reads');
    }).observe(document.querySelector('#alarms'), {childList: true}))");

  server.stop();

  page.wait_for_text("#alarms .card:first-child", {"shard s1:", "start its server"});
  CHECK_THAT(page.get_text("#shards .card:last-child"),
             Catch::Contains("down") && !Catch::Contains("Latency"));
  page.wait_for_text("#alarms", {"reverse replication of move 1", "shard s1 is unreachable"});
  CHECK(page.evaluate("Boolean(window.hasBlamedWorker)") == false);
  require_shard_down_alert(worker.wait_for_metric("pgreshard_shard_up{shard=\"s1\"} 0\n"), "s1");
  server.start();
}

void check_dashboard_restart(const Fleet& fleet, const Browser& page, HttpService& dashboard) {
  CHECK(dashboard.process.interrupt().code == 0);
  page.wait_for_text(status_selector, {"does not answer"});
  for (const std::string selector : {"#tenant", "#alarms", "#shards", "#moves", "#history"}) {
    wait_for_dimming(page, selector, true);
  }
  search_tenant(page, make_uuid(1));
  page.wait_for_text("#tenant", {make_uuid(1), "the dashboard does not answer"});
  CHECK_THAT(page.get_text("body"), !Catch::Contains("TypeError"));

  const HttpService restarted(fleet, "dashboard", dashboard.address);

  page.wait_for_text("#tenant", {"Tenant " + make_uuid(1), "writes on main"});
  wait_for_dimming(page, "#tenant", false);
  wait_for_dimming(page, "#shards", false);
  page.wait_for_condition("!document.body.innerText.includes('dashboard does not answer')");
}

}  // namespace

TEST_CASE("the page answers searches for UUID tenants, and names the cause of each problem",
          "[J8]") {
  Server server;
  const InstalledFleet fleet({.schema = R"(
    CREATE TABLE events (tenant_id uuid, user_id int, id int, PRIMARY KEY (tenant_id, user_id, id));
    INSERT INTO events SELECT ('abcdef00-0000-4000-8000-00000000000' || tenant)::uuid, n, n
    FROM generate_series(1, 3) tenant, generate_series(1, 50) n)",
                              .shards = {{"main"}, {.name = "s1", .server = &server}}});
  fleet.ok({"move", make_uuid(3), "--to", "s1"});
  const Port port;
  HttpService dashboard(fleet, "dashboard", fmt::format("127.0.0.1:{}", port.number()));
  const Browser page(dashboard.url);

  check_search_answers(page);
  check_slow_search_is_discarded(fleet, page);
  check_split_tenant(fleet, page);
  check_failed_verification(fleet, page);
  check_blocked_directory(fleet, page);
  check_shard_outage(fleet, page, server);
  check_dashboard_restart(fleet, page, dashboard);
}

}  // namespace pgreshard::test
