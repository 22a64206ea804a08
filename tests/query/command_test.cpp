#include "tests/query/shop.hpp"

namespace pgreshard::test {
namespace {

// What each shard was given to run, without home's merge.
std::map<std::string, std::string> group_parts_by_shard(const Fleet& fleet,
                                                        const std::string& sql) {
  std::map<std::string, std::string> parts;
  const auto explained = fleet.json({"query", "--explain", sql});
  for (const auto& step : explained.at("steps")) parts.emplace(step.at("shard"), step.at("sql"));
  return parts;
}

bool query_waits_on(const Database& shard) {
  return shard.count("pg_stat_activity",
                     "datname = current_database() AND wait_event = 'PgSleep'") > 0;
}

}  // namespace

TEST_CASE("query prints a table, CSV or JSON, and refuses what it cannot answer") {
  const QueriedShop shop;
  shop.ok({"move", "3", "--to", "s1"});
  const std::string sql =
      R"(SELECT id, "Odd ""name" AS odd FROM orders WHERE id IN (1, 3, 4, 7) ORDER BY 1)";
  CHECK(shop.ok({"query", "--csv", sql}).out ==
        "id,odd\n1,\"\"\n3,\"a\tb\nc\\\"\n4,\"é, \"\"q\"\"\"\n7,\n");
  CHECK(shop.ok({"query", "SELECT state, count(*) FROM orders GROUP BY 1 ORDER BY 1"}).out ==
        "state  count\nnew    256\npaid   172\nsent   172\n(3 rows)\n");
  CHECK(shop.ok({"query", "--json", "SELECT id FROM orders LIMIT 0"}).out == "[]\n");

  shop["main"].admin().run("CREATE EXTENSION tablefunc");
  for (const auto& [refused, error_code] : std::map<std::string, std::string>{
           {"", "usage.statement-count"},
           {"SELECT 1; DELETE FROM jobs", "usage.statement-count"},
           {"DELETE FROM jobs", "usage.not-read-only"},
           {"WITH gone AS (DELETE FROM jobs RETURNING id) TABLE gone", "usage.not-read-only"},
           {"SELECT * FROM orders FOR UPDATE", "usage.row-locks"},
           {"SELECT nextval('orders_id_seq')", "usage.volatile-function"},
           {"SELECT order_count()", "usage.function-reads-tables"},
           {"SELECT * FROM crosstab('SELECT tenant_id, 1, count(*) FROM orders GROUP BY 1') "
            "AS (tenant bigint, orders bigint)",
            "usage.function-reads-tables"},
           {"SELECT count(*) FROM pg_class", "usage.unclassified-table"},
           {"SELECT * FROM order", "usage.syntax"},
           {"SELECT * FROM ordres", "usage.invalid-query"}}) {
    INFO(refused);
    shop.expect_problem(2, error_code, {"query", refused});
  }
  CHECK(shop["main"].count("jobs") == 3);
  const Outcome failed = shop.expect(2, {"query", "--csv", "SELECT 1 / (600 - id) FROM orders"});
  CHECK(failed.out.empty());
  CHECK(shop.expect_problem(1, "postgres_fdw.privilege", {"query", query_that_needs_views})
            .output_contains("CREATE EXTENSION"));
}

TEST_CASE("the shards do the work at once, and one that is down is an error") {
  Server server;
  const QueriedShop shop({{"main"}, {"s1"}, {"s2", "", &server}});
  allow_views(shop, query_that_needs_views);
  shop.ok({"move", "3", "--to", "s1"});
  shop.ok({"move", "4", "--to", "s2"});

  CHECK_THAT(group_parts_by_shard(
                 shop, "SELECT state, sum(total) FROM orders WHERE gift GROUP BY 1")["s1"],
             Catch::Contains("sum(orders.total)") && Catch::Contains("WHERE orders.gift GROUP BY"));
  CHECK_THAT(
      group_parts_by_shard(shop, "SELECT id FROM orders ORDER BY total LIMIT 5 OFFSET 2")["s2"],
      Catch::EndsWith("ORDER BY orders.total LIMIT 7"));
  CHECK_THAT(group_parts_by_shard(shop, "SELECT id FROM paid WHERE total > 24")["main"],
             Catch::Matches(R"([\s\S]*Remote SQL: [^\n]* WHERE [^\n]*total > 24[\s\S]*)"));

  CHECK_THAT(group_parts_by_shard(shop, "SELECT id FROM paid")["main"],
             Catch::Contains("Async Foreign Scan"));

  // Each shard falls asleep at its first row.
  const std::string slow = "SELECT count(*) FROM orders WHERE pg_sleep(600 + id) IS NULL";
  Process killed = shop.start({"query", slow});
  CHECK(wait_until([&] {
    return query_waits_on(shop["main"]) && query_waits_on(shop["s1"]) && query_waits_on(shop["s2"]);
  }));
  killed.kill();
  CHECK(wait_until([&] { return !query_waits_on(shop["s1"]); }));

  for (const std::string sql : {"SELECT count(*) FROM orders", query_that_needs_views}) {
    INFO(sql);
    if (!server.running()) server.start();
    Process query = shop.freeze_at("query-settled", {"query", sql});
    server.crash();
    query.thaw();
    for (const Outcome& outcome : {query.wait(), shop.run({"query", sql})}) {
      CHECK(outcome.code == 3);
      CHECK(outcome.out.empty());
    }
    CHECK(shop.expect_problem(3, "connection.unreachable", {"query", sql}).output_contains("s2"));
  }
  shop.check_answer("SELECT count(*) FROM orders WHERE tenant_id IN (1, 3)", "two steps");
  shop.check_answer("SELECT count(*) FROM paid a, paid b WHERE a.tenant_id = 1 AND b.tenant_id = 3",
                    "views");
  shop.check_answer(
      "SELECT count(*) FROM orders o JOIN notes n ON order_id = o.id WHERE tenant_id = 3",
      "two steps");
  server.start();

  // A shard that this host's file lacks is published, so the answer is whole.
  write_file(shop.directory() / "pgreshard.yaml", [&] {
    std::string file = read_file(shop.directory() / "pgreshard.yaml");
    return file.replace(file.find("  s2:"), 1, "#");
  }());
  shop.check_answer("SELECT count(*) FROM orders", "two steps");
}

TEST_CASE("a shard that sorts otherwise, or has an old reference table, changes no answer") {
  const bool sorts_otherwise = GENERATE(true, false);
  const QueriedShop shop(
      {{"main"}, {"s1", sorts_otherwise ? "LOCALE_PROVIDER icu ICU_LOCALE 'en'" : ""}});
  allow_views(shop, query_that_needs_views);
  shop.ok({"move", "1", "2", "--to", "s1"});
  if (sorts_otherwise) {
    shop.check_answer(R"(SELECT count(*), max("Odd ""name") FROM orders WHERE "Odd ""name" < 'b')",
                      "views");
    return;
  }
  shop["main"].run("UPDATE countries SET name = upper(name)");
  shop.whole.run("UPDATE countries SET name = upper(name)");
  shop.check_answer(
      "SELECT c.name, count(*) FROM tenants JOIN countries c ON code = country GROUP BY 1 ORDER BY "
      "1",
      "views");
}

TEST_CASE("what query makes reaches no new shard, and goes with uninstall") {
  QueriedShop shop;
  allow_views(shop, query_that_needs_views);
  shop.check_answer(query_that_needs_views, "views");
  shop.add_shard({"s2", "", &Server::shared(1)});
  CHECK(shop.expect_problem(1, "install", {"query", "TABLE jobs"})
            .output_contains("pgreshard install"));
  shop.ok({"install"});
  CHECK(shop["s2"].count("pg_foreign_data_wrapper") == 0);
  allow_views(shop, query_that_needs_views);

  shop.ok({"uninstall", "--shard", "s2"});
  CHECK(shop["main"].value("SELECT srvname FROM pg_foreign_server") == "pgreshard_s1");
  shop["main"].run("CREATE SERVER theirs FOREIGN DATA WRAPPER postgres_fdw");
  CHECK(shop.expect_problem(1, "dependents", {"uninstall"}).output_contains("server theirs"));
  shop["main"].run("DROP SERVER theirs");
  shop.ok({"uninstall"});
  CHECK(shop["main"].count("pg_foreign_data_wrapper") == 0);
}

}  // namespace pgreshard::test
