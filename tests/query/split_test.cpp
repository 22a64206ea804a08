#include "tests/query/shop.hpp"

namespace pgreshard::test {

TEST_CASE("a split tenant is paged in order, and counted once") {
  const QueriedShop shop({{"main"}, {"s1"}, {"s2", "", &Server::shared(1)}});
  allow_views(shop, query_that_needs_views);
  shop.ok({"split", "1", "--by", "orders.id", "--to", "main,s1,s2"});
  REQUIRE(shop["s1"].count("orders") * shop["s2"].count("orders") > 0);

  const auto page = [&](const std::string& after) {
    return shop.json({"query", fmt::format("SELECT id, weight FROM orders WHERE tenant_id = 1 {} "
                                           "ORDER BY weight, id LIMIT 30",
                                           after)});
  };
  std::vector<std::string> ids;
  for (auto rows = page(""); !rows.empty();
       rows = page(fmt::format("AND (weight, id) > ({}, {})", rows.back().at("weight").dump(),
                               rows.back().at("id").dump()))) {
    for (const auto& row : rows) ids.push_back(row.at("id").dump());
    // Between two pages, the old copies go.
    if (ids.size() == 60) shop.ok({"cleanup", "--now"});
  }
  CHECK(ids ==
        shop.whole.admin().column("SELECT id FROM orders WHERE tenant_id = 1 ORDER BY weight, id"));

  const std::string report =
      "SELECT t.name, count(*), sum(quantity) FROM tenants t JOIN orders o USING (tenant_id) "
      "JOIN items i ON i.order_id = o.id GROUP BY 1 ORDER BY 1";
  shop.check_answer(report, "two steps");
  shop.check_answer(
      "SELECT id FROM orders WHERE tenant_id = 1 ORDER BY total, id LIMIT 9 OFFSET 40",
      "two steps");
  shop.check_answer("SELECT * FROM tenants ORDER BY 1", "two steps");
  shop.check_answer("SELECT count(*) FROM orders a JOIN orders b USING (tenant_id)", "views");
  shop.check_answer("SELECT count(*) FROM orders JOIN visits USING (tenant_id)", "views");
  shop.check_answer("SELECT count(*) FROM tenants LEFT JOIN orders USING (tenant_id)", "views");

  // No worker runs, so the copies beside the buckets keep the old name.
  const std::string rename = "UPDATE tenants SET name = 'renamed' WHERE tenant_id = 1";
  shop["main"].run(rename);
  shop.whole.run(rename);
  shop.check_answer(report, "views");
}

}  // namespace pgreshard::test
