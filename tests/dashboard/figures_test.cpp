#include "tests/dashboard/scenario.hpp"

namespace pgreshard::test {
namespace {

/// The 64 MB of `items` exceed the dashboard's sample. Each page has a row of tenants 1 and 3.
constexpr const char* sampled_schema = R"(
  CREATE TABLE items (id serial PRIMARY KEY, tenant_id int NOT NULL, body text) WITH (fillfactor = 10);
  INSERT INTO items (tenant_id, body)
  SELECT 1 + n % 2 * 2, repeat('x', 300) FROM generate_series(1, 16000) n;
  INSERT INTO items (tenant_id, body) VALUES (2, ''))";

void check_size_margins(const HttpService& dashboard, const Browser& page) {
  page.wait_for_text("#shards .card:first-child", {"main", "± "});
  page.wait_for_text("#largest tr", {"main", "± "});
  // The two tenants are sampled together, so their errors add up.
  const auto load = nlohmann::json::parse(fetch(dashboard.url + "state")).at("load");
  const double tenant_error = load.at("largest").at(0).at("bytes_error");
  CHECK(load.at("shards").at(0).value("bytes_error", 0.0) ==
        Approx(2 * tenant_error).epsilon(0.05));
}

/// The only writes on main are those of reverse replication.
void check_copying_is_not_hot(const Browser& page) {
  page.wait_for_condition(R"(Number(document.querySelectorAll('#shards .card:first-child dd')[1]
      ?.innerText.replace(',', '')) >= 10)");
  CHECK_THAT(page.get_text("#shards .card:first-child"),
             Catch::StartsWith("main") && !Catch::Contains("of the writes"));
}

void check_pause_hides_rate(const Fleet& fleet, const Browser& page) {
  // At this rate the backfill outlasts the test.
  fleet.ok({"throttle", "--max-rate", "10kB/s"});
  const Process move = fleet.start({"move", "1", "--to", "s1"});
  search_tenant(page, "1");
  page.wait_for_text("#moves", {"copying", " left"});
  page.wait_for_condition("document.querySelector('#tenant .move .bar')");

  fleet.ok({"throttle", "--pause"});

  page.wait_for_text("#moves", {"%", "waiting: paused"});
  CHECK_THAT(page.get_text("#moves"), !Catch::Contains("B/s") && !Catch::Contains(" left"));
}

}  // namespace

TEST_CASE("the page shows sampling margins, no hot spot from a copy, and no rate in a pause") {
  const InstalledFleet fleet({.schema = sampled_schema,
                              .config = "tenant: {column: tenant_id}\nmove: {chunk_size: 64kB}"});
  fleet.ok({"move", "2", "--to", "s1"});
  const Process worker = fleet.start_worker();
  Client writer = fleet["s1"].app();
  writer.send(R"(DO $$ BEGIN LOOP
    INSERT INTO items (tenant_id) SELECT 2 FROM generate_series(1, 5); COMMIT; PERFORM pg_sleep(0.1);
  END LOOP; END $$)");
  REQUIRE(wait_until([&] { return fleet["main"].count("items", "tenant_id = 2") > 1; }));
  const HttpService dashboard(fleet, "dashboard");
  const Browser page(dashboard.url);

  check_size_margins(dashboard, page);
  check_copying_is_not_hot(page);
  check_pause_hides_rate(fleet, page);
}

}  // namespace pgreshard::test
