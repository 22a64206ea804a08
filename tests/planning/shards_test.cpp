#include "tests/support/harness.hpp"

namespace pgreshard::test {

TEST_CASE("shards names the largest and the hottest tenant, and the hot spot") {
  const Fleet fleet({.schema = make_ledger_schema(3, 100) + R"(
    INSERT INTO entries (tenant_id, account, token)
    SELECT 3, 0, repeat('x', 1000) FROM generate_series(1, 2000))"});
  fleet.ok({"install"});
  fleet.ok({"move", "1", "--to", "s1"});
  const Ledger ledger(fleet, {.tenant = 2, .isolations = {read_committed}});
  ledger.wait_for_writes();

  const auto load = fleet.json({"shards", "--sample-writes", "300ms", "--period", "100ms"});

  // The old copy of tenant 1 is nobody's.
  CHECK(load.at("shards")[0].at("tenants") == 2);
  CHECK(load.at("shards")[1].at("tenants") == 1);
  CHECK(load.at("shards")[1].at("probe_ms").at("p99") > 0);
  CHECK(load.at("largest")[0].at("tenant") == "3");
  CHECK(load.at("largest")[0].at("bytes").get<double>() == Approx(2.2e6).epsilon(0.1));
  REQUIRE(load.at("hottest").size() == 1);
  CHECK(load.at("hottest")[0].at("tenant") == "2");
  CHECK(load.at("hot_spots").at(0).at("shard") == "main");
  CHECK(fleet.find_leaked_objects() == "");
}

TEST_CASE("a sampled size is within its error of the exact one") {
  // One row fills a page, so that few rows make a table too large to read whole.
  const Fleet fleet({.schema = R"(
    CREATE TABLE items (id serial PRIMARY KEY, tenant_id int NOT NULL, body text) WITH (fillfactor = 10);
    INSERT INTO items (tenant_id, body)
    SELECT least(n % 4, 1), repeat('x', 500) FROM generate_series(1, 20000) n)"});
  const auto largest = [&](const Arguments& arguments) {
    return fleet.json(arguments).at("largest").at(0);
  };
  const auto exact = largest({"shards", "--period", "1ms", "--exact"});
  const auto sampled = largest({"shards", "--period", "1ms"});

  CHECK(exact.at("bytes_error") == 0);
  const double error = sampled.at("bytes_error");
  CHECK(error > 0);
  CHECK(error < exact.at("bytes").get<double>() * 0.05);
  CHECK(sampled.at("bytes").get<double>() ==
        Approx(exact.at("bytes").get<double>()).margin(2 * error));
}

TEST_CASE("a sample of writes finds a tenant column that follows long values") {
  const Fleet fleet({.schema = R"(
    CREATE TABLE pages (id serial PRIMARY KEY, body text, tenant_id int NOT NULL);
    INSERT INTO pages (tenant_id) VALUES (1), (2))"});
  Client writer = fleet["main"].app();
  Process shards = fleet.start({"shards", "--sample-writes", "500ms", "--json"});

  REQUIRE(wait_until([&] {
    writer.run("INSERT INTO pages (body, tenant_id) VALUES (repeat('it''s ', 2000), 2)");
    return !shards.running();
  }));

  CHECK(shards.wait().json().at("hottest").at(0).at("tenant") == "2");
}

}  // namespace pgreshard::test
