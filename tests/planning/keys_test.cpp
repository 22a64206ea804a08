#include "tests/support/harness.hpp"

namespace pgreshard::test {
namespace {

// Shop 1 has half of the orders. Shop 10 is the last.
constexpr const char* keyed_schema = R"(
  CREATE TABLE shops (id int PRIMARY KEY, name text UNIQUE);
  CREATE TABLE orders (id serial PRIMARY KEY, shop_id int NOT NULL REFERENCES shops,
                       "Day" date NOT NULL, number int, total int, UNIQUE (shop_id, number));
  CREATE INDEX ON orders (shop_id, "Day");
  CREATE INDEX ON orders (total);
  CREATE TABLE lines (id serial PRIMARY KEY, order_id int NOT NULL REFERENCES orders);
  CREATE TABLE visits (shop_id int, at int) PARTITION BY RANGE (at);
  CREATE TABLE early_visits PARTITION OF visits FOR VALUES FROM (0) TO (10);
  CREATE TABLE late_visits PARTITION OF visits DEFAULT;
  CREATE TABLE countries (code text PRIMARY KEY);
  INSERT INTO shops SELECT generate_series(1, 10);
  INSERT INTO orders (shop_id, "Day", number)
  SELECT CASE n % 2 WHEN 0 THEN 1 ELSE 2 + n % 9 END, date '2026-01-01' + n / 10, n
  FROM generate_series(1, 1000) n;
  INSERT INTO lines (order_id) SELECT id FROM orders;
  ANALYZE shops, orders, lines)";

}  // namespace

TEST_CASE("keys measures each candidate's spread and what it covers") {
  const Fleet fleet({.schema = keyed_schema});
  using Names = std::vector<std::string>;

  const auto keys = fleet.json({"keys", "SHOP_ID", "Day", "--shards", "4"}).at("keys");

  const auto& shop = keys.at(0);
  CHECK(shop.at("values") == 10);
  CHECK(shop.at("largest_row_share").get<double>() == Approx(1001.0 / 2010));
  CHECK(shop.at("least_skew").get<double>() == Approx(4 * 1001.0 / 2010));
  CHECK(shop.at("hashed_skew") >= shop.at("least_skew"));
  CHECK(shop.at("rises_with_time") == false);
  CHECK(shop.at("tables") == Names{"lines", "orders", "shops", "visits"});
  CHECK(shop.at("other_tables") == Names{"countries"});
  CHECK(shop.at("unique_per_shard") == Names{"shops_name_key"});
  const auto& day = keys.at(1);
  CHECK(day.at("values") == 101);
  CHECK(day.at("rises_with_time") == true);
  CHECK(day.at("unique_per_shard") == Names{"orders_shop_id_number_key"});

  CHECK_THAT(fleet.ok({"keys", "--source", fleet["main"].url(), "-c", "none.yaml"}).out,
             Catch::Contains("\nshop_id ") && Catch::Contains("\norder_id ") &&
                 Catch::Contains("lacks the extension pg_stat_statements"));
  CHECK(fleet.expect_problem(2, "usage", {"keys", "shop"}).output_contains("column shop"));
}

TEST_CASE("keys finds the value that takes the writes") {
  const Fleet fleet({.schema = make_ledger_schema()});
  const Ledger ledger(fleet, {.isolations = {read_committed}});
  ledger.wait_for_writes();
  const auto key = fleet.json({"keys", "tenant_id", "--sample-writes", "300ms"}).at("keys").at(0);
  CHECK(key.at("largest_write_share") == 1);
  CHECK(fleet.find_leaked_objects() == "");
}

TEST_CASE("keys tells which statements would stay on one shard, and runs none") {
  Server server("shared_preload_libraries = pg_stat_statements");
  const Fleet fleet({.schema = keyed_schema, .shards = {{"main", "", &server}}});
  fleet["main"].admin().run(
      "CREATE EXTENSION pg_stat_statements; SELECT pg_stat_statements_reset()");
  // For each statement: the shards that it reaches, and whether an index gives its order.
  const std::map<std::string, std::string> expected{
      {R"(SELECT * FROM orders WHERE shop_id = 1 ORDER BY "Day" DESC LIMIT 5)", "one true"},
      {"SELECT * FROM orders WHERE shop_id = 1 ORDER BY total LIMIT 5", "one false"},
      {"SELECT * FROM orders WHERE id = 1", "all null"},
      {"SELECT * FROM orders WHERE shop_id = 1 OR total = 2", "all null"},
      {"SELECT * FROM orders WHERE shop_id IN (1, 2)", "all null"},
      {"SELECT * FROM orders WHERE shop_id > 1 AND total = 2", "all null"},
      {"SELECT * FROM lines l JOIN orders o ON o.id = order_id WHERE shop_id = 1", "one null"},
      {"SELECT * FROM lines l JOIN orders o ON o.id = l.id WHERE shop_id = 1", "all null"},
      {"SELECT * FROM shops s JOIN visits v ON shop_id = s.id WHERE s.id = 1", "one null"},
      {"SELECT * FROM orders a JOIN orders b USING (total) WHERE a.shop_id = 1", "all null"},
      {"UPDATE orders SET total = 1 WHERE shop_id = 2 AND number = 1", "one null"},
      {"DELETE FROM lines WHERE id = 1", "all null"},
      {"INSERT INTO visits VALUES (1, 1)", "one null"},
      {"SELECT * FROM countries", "uncovered null"},
      {R"(SELECT * FROM orders WHERE shop_id = 1 AND "Day" > now() - interval '1 day')",
       "one null"},
      {"SELECT * FROM orders WHERE shop_id = 1 AND (total = 2 OR id = 3)", "one null"},
      {"SELECT total + 1 FROM orders WHERE point '(1,1)' IS NULL", "unknown null"}};
  std::map<std::string, std::string> by_label;
  for (const auto& [statement, verdict] : expected) {
    const std::string label = fmt::format("/* {:02} */", by_label.size());
    fleet["main"].app().run(statement.substr(0, 7) + label + statement.substr(6));
    by_label[label] = statement;
  }
  const std::string before = dump(fleet["main"]);

  const auto statements = fleet.json({"keys", "shop_id"}).at("keys").at(0).at("statements");

  std::map<std::string, std::string> found;
  for (const auto& each : statements) {
    found[by_label[each.at("text").get<std::string>().substr(7, 8)]] =
        each.at("shards").get<std::string>() + " " + each.at("index_order").dump();
  }
  for (const auto& [statement, verdict] : expected) {
    CAPTURE(statement);
    CHECK(found[statement] == verdict);
  }
  CHECK(dump(fleet["main"]) == before);

  fleet["main"].admin().run(
      "CREATE FUNCTION theirs() RETURNS int IMMUTABLE RETURN 1; ALTER FUNCTION theirs OWNER TO "
      "app");
  CHECK(fleet.ok({"keys"}).output_contains("public.theirs()"));
}

}  // namespace pgreshard::test
