#include "tests/dashboard/scenario.hpp"

namespace pgreshard::test {
namespace {

constexpr const char* markup_tenant = R"(<img src=x onerror="document.title='run'">\)";

void check_search_follows_cutover(const Fleet& fleet, const Browser& page) {
  search_tenant(page, markup_tenant);
  page.wait_for_text("#tenant", {markup_tenant, "writes on main"});

  fleet.ok({"move", markup_tenant, "--to", "s1", "--until", "replay"});
  page.wait_for_text("#moves", {markup_tenant});
  page.wait_for_text("#tenant .move", {"main → s1"});
  page.wait_for_text("#tenant .current", {"replay"});
  page.wait_for_text("#alarms", {"move 1", "nobody reads its slot"});
  Process worker = fleet.start({"worker"});
  page.wait_for_text("#tenant .move", {"Lag "});
  page.wait_for_condition("document.querySelector('[role=status].good')");

  fleet.ok({"cutover", markup_tenant});
  page.wait_for_text("#tenant", {"writes on s1", "Writes paused for"});
  page.wait_for_text("#tenant .current", {"hold"});
  page.wait_for_text("#history", {std::string(markup_tenant) + ": hold"});
  CHECK(worker.interrupt().code == 0);
}

void check_times_are_utc(const Fleet& fleet, const Browser& page) {
  fleet.ok({"verify", "t7"});
  const auto format_utc = [&](const std::string& column, const std::string& rows) {
    return fleet["main"].value(fmt::format(
        "SELECT to_char({} AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI:SS \"UTC\"') FROM pgreshard.{}",
        column, rows));
  };
  page.wait_for_text("#verifications", {"clean", format_utc("finished_at", "verifications")});
  page.wait_for_text("#history", {format_utc("at", "history WHERE move = 1 AND stage = 'hold'")});
  page.wait_for_text("#moves", {format_utc("hold_until", "move_tenants WHERE move = 1")});
}

/// Stores 110 moves as `move --until planned` would, without running 110 processes.
void insert_planned_moves(const Fleet& fleet) {
  fleet["main"].admin().run(R"(
    WITH added AS (INSERT INTO pgreshard.moves (source, destination, together)
                   SELECT 'main', 's1', false FROM generate_series(1, 110) RETURNING id)
    INSERT INTO pgreshard.move_tenants (move, tenant, complete, goal, standby)
    SELECT id, 't' || 1000 + id, true, 'planned', false FROM added)");
}

void check_ended_moves_stay_visible(const Fleet& fleet, const Browser& page) {
  fleet.ok({"move", "t2", "--to", "s1"});
  insert_planned_moves(fleet);
  page.wait_for_text("main", {"112 unfinished: planned 110, hold 2"});

  fleet.ok({"rollback", markup_tenant});
  page.wait_for_text("section .move", {markup_tenant, "Move 1 ", "rolled back"});
  page.wait_for_text("#tenant", {"writes on main", "s1 → main"});
  fleet.ok({"cleanup", "t2", "--now"});
  page.wait_for_text("section .move", {"tenant t2", "done"});
  CHECK(fleet.ok({"status"}).output_contains("rolled_back"));

  // The last move is past the page's limit of 100 cards.
  const std::string tenant =
      fleet["main"].value("SELECT max(tenant) FROM pgreshard.move_tenants WHERE stage = 'planned'");
  search_tenant(page, tenant);
  page.wait_for_text("#tenant .move", {tenant, "main → s1"});
  CHECK(page.evaluate("document.querySelectorAll('section .move').length") == 102);
}

/// Waits until the URL's fragment, the field and the card all name `tenant`, or are all empty.
void wait_for_search(const Browser& page, const std::string& fragment, const std::string& tenant) {
  page.wait_for_condition(
      fmt::format(R"(location.hash === {} && document.querySelector('input').value === {}
      && (document.querySelector('#tenant h3')?.textContent ?? '') === {})",
                  to_javascript(fragment), to_javascript(tenant),
                  to_javascript(tenant.empty() ? "" : "Tenant " + tenant)));
}

void check_navigation(const Browser& page, const std::string& url) {
  search_tenant(page, "t5");
  wait_for_search(page, "#t5", "t5");
  search_tenant(page, "50%");
  wait_for_search(page, "#50%25", "50%");
  page.navigate_back();
  wait_for_search(page, "#t5", "t5");
  page.send_keys("input", keys::escape);
  wait_for_search(page, "", "");

  page.open_url("about:blank");
  page.open_url(url + "#50%");
  wait_for_search(page, "#50%", "50%");
  page.wait_for_text("#shards", {"main"});
}

}  // namespace

TEST_CASE("the page follows moves among 40,000 text tenants, and shows names as text") {
  const InstalledFleet fleet({.schema = fmt::format(R"(
    CREATE TABLE notes (id bigserial PRIMARY KEY, tenant_id text NOT NULL);
    INSERT INTO notes (tenant_id) SELECT 't' || n FROM generate_series(1, 40000) n;
    INSERT INTO notes (tenant_id) VALUES ('50%');
    INSERT INTO notes (tenant_id) SELECT {} FROM generate_series(1, 500))",
                                                    literal(markup_tenant))});
  const HttpService dashboard(fleet, "dashboard");
  const Browser page(dashboard.url);
  page.wait_for_text("#shards", {"40,002"});
  page.wait_for_text("#largest", {markup_tenant});
  dashboard.wait_for_metric(
      R"(pgreshard_tenant_bytes{shard="main",tenant="<img src=x onerror=\"document.title='run'\">\\"})");

  check_search_follows_cutover(fleet, page);
  check_times_are_utc(fleet, page);
  check_narrow_layout(page);
  check_ended_moves_stay_visible(fleet, page);

  CHECK(page.evaluate("document.images.length") == 0);
  CHECK(page.evaluate("document.querySelectorAll('*').length") < 3000);
  CHECK(page.evaluate("performance.getEntriesByType('resource')"
                      ".every((each) => each.name.startsWith(location.origin))") == true);
  CHECK(fetch(dashboard.url + "state").size() < 40'000);

  check_navigation(page, dashboard.url);
}

}  // namespace pgreshard::test
