#include <sstream>

#include "tests/query/shop.hpp"

namespace pgreshard::test {

TEST_CASE("queries of many shapes answer as one unsharded database does") {
  const QueriedShop shop({{"main"}, {"s1"}, {"s2", "", &Server::shared(1)}});
  allow_views(shop, query_that_needs_views);
  // Tenant 3 is in its hold, 4 has been cleaned up, 2 is being copied, and so is 5, back to home.
  shop.ok({"move", "3", "--to", "s1"});
  shop.ok({"move", "4", "5", "--to", "s2"});
  shop.ok({"cleanup", "4", "5", "--now"});
  shop.ok({"move", "2", "--to", "s2", "--until", "replay"});
  shop.ok({"move", "5", "--to", "main", "--until", "replay"});
  // The copies that do not count fall behind.
  for (const auto& [shard, tenant] : {std::pair("s1", 3), {"main", 2}, {"s2", 5}}) {
    const std::string write =
        fmt::format("UPDATE orders SET total = total + 1 WHERE tenant_id = {}", tenant);
    shop[shard].run(write);
    shop.whole.run(write);
  }
  shop["s1"].run("INSERT INTO jobs VALUES (1, 'mail')");
  shop.whole.run("INSERT INTO jobs VALUES (1, 'mail')");

  std::istringstream lines(read_file(get_source_path("tests/query/shapes.sql")));
  std::string way;
  for (std::string sql; std::getline(lines, sql);) {
    if (sql.starts_with("-- way: ")) way = sql.substr(8);
    if (sql.empty() || sql.starts_with("--")) continue;
    INFO(sql);
    shop.check_answer(sql, way);
  }
  CHECK(way == "views");
}

}  // namespace pgreshard::test
