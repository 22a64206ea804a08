#include "tests/verify/shop.hpp"

namespace pgreshard::test {
namespace {

// Each named difference as "table kind key columns", sorted.
std::vector<std::string> list_differences(const nlohmann::json& report) {
  std::vector<std::string> lines;
  for (const auto& table : report.at("differences")) {
    for (const auto& row : table.at("examples")) {
      std::string line =
          table.at("table").get<std::string>() + " " + row.at("kind").get<std::string>();
      for (const auto& words : {row.at("key"), row.at("columns")}) {
        for (const auto& word : words) line += " " + word.get<std::string>();
      }
      lines.push_back(line);
    }
  }
  std::ranges::sort(lines);
  return lines;
}

}  // namespace

TEST_CASE("each kind of damage is named, and repaired", "[D1][D2][D3][D4]") {
  struct Damage {
    std::string sql;
    std::vector<std::string> names;
  };
  const std::vector<Damage> damages{
      {"UPDATE orders SET total = -total WHERE id = 1; UPDATE orders SET total = 2.0 WHERE id = 2",
       {"orders changed 1 total", "orders changed 2 total"}},
      {"UPDATE orders SET total = 7 - total WHERE id IN (3, 4)",
       {"orders changed 3 total", "orders changed 4 total"}},
      {"UPDATE orders SET first = second, second = first WHERE id = 5;"
       "UPDATE orders SET first = 'a', second = 'bc' WHERE id = 6",
       {"orders changed 5 first second", "orders changed 6 first second"}},
      {"INSERT INTO visits VALUES (1, 'away'), (1, 'away')", {"visits extra", "visits extra"}},
      {"DELETE FROM visits", {"visits missing", "visits missing"}},
      {"INSERT INTO orders VALUES (-1, 1, 1, 0), (9999, 1, 1, 0); INSERT INTO coupons VALUES (1, "
       "'x')",
       {"coupons extra x 1", "orders extra -1", "orders extra 9999"}},
      {"DELETE FROM notes WHERE id = 7", {"notes missing 7"}},
      {"DELETE FROM orders WHERE id = 8", {"notes missing 8", "orders missing 8"}},
  };
  const Shop shop;
  shop.move_until("replay");
  const auto original = read_table_contents(shop["main"], "orders");
  CHECK(shop.verify(0, {"1"}).at("rows") == 23);
  for (const Damage& damage : damages) {
    INFO(damage.sql);
    tamper(shop["s1"], damage.sql);
    CHECK(list_differences(shop.verify(1, {"1"})) == damage.names);
    CHECK(shop.verify(0, {"1", "--repair"}).at("repaired_rows") == damage.names.size());
    require_same_rows(shop["main"], shop["s1"], {"orders", "visits"}, "tenant_id = 1");
    require_same_rows(shop["main"], shop["s1"], {"notes"}, "order_id <= 10");
  }
  CHECK(shop["s1"].count("coupons") == 0);
  require_same(original, read_table_contents(shop["main"], "orders"));
}

TEST_CASE("values are shown only on request, and never stored") {
  const Shop shop;
  shop.move_until("replay");
  tamper(shop["s1"],
         "UPDATE notes SET body = NULL WHERE id = 2; INSERT INTO visits VALUES (1, 'secret page')");
  const Outcome plain = shop.expect_problem(1, "difference", {"verify", "1"});
  CHECK(plain.output_contains("(id)=(2) changed in body"));
  CHECK_FALSE(plain.output_contains("secret"));
  CHECK_FALSE(shop.expect(1, {"verify", "1", "--json"}).output_contains("secret"));

  const Outcome shown = shop.expect_problem(1, "difference", {"verify", "1", "--show-values"});
  CHECK(shown.output_contains("body (NULL, should be 'secret 2')"));
  CHECK(shown.output_contains("secret page"));
  CHECK_FALSE(shop.ok({"verify", "--history", "--json"}).output_contains("secret"));
}

TEST_CASE("very many differences give a count and a short report") {
  const Shop shop;
  shop.move_until("replay");
  tamper(shop["s1"], "INSERT INTO coupons SELECT 1, n FROM generate_series(1, 30000) n");
  const nlohmann::json report = shop.verify(1, {"1"});
  CHECK(report.at("differences").at(0).at("extra") == 30000);
  CHECK(report.dump().size() < 4000);
}

TEST_CASE("a move does not cut over while a difference stands", "[D4]") {
  const Shop shop;
  const bool found_by_the_move = GENERATE(true, false);
  shop.move_until(found_by_the_move ? "replay" : "verify");
  tamper(shop["s1"], "UPDATE orders SET total = 0 WHERE id = 1");
  if (!found_by_the_move) shop.expect(1, {"verify", "1"});

  CHECK(shop.expect_problem(1, "difference", {"move", "1", "--to", "s1"}).output_contains("total"));
  shop.expect(1, {"cutover", "1"});
  CHECK(shop.json({"route", "1"}).at("write") == "main");

  const std::string before = dump(shop["s1"]);
  CHECK(shop.ok({"verify", "1", "--repair", "--dry-run"}).output_contains("replace each row"));
  CHECK(dump(shop["s1"]) == before);
  shop.expect(2, {"verify", "--repair"});
  shop.ok({"verify", "1", "--repair"});
  shop.ok({"move", "1", "--to", "s1"});
  CHECK(shop["s1"].value("SELECT total FROM orders WHERE id = 1") == "1");
}

TEST_CASE("a comparison that cannot be made exits 3", "[D4]") {
  Server destination;
  const Shop shop({{"main"}, {.name = "s1", .server = &destination}});
  shop.kill_at("backfill-chunk", {"move", "1", "--to", "s1"});
  CHECK(shop.expect(3, {"verify", "1"}).output_contains("not complete yet"));

  shop.move_until("replay");
  destination.stop();
  CHECK(shop.verify(3, {"1"}).at("result") == "incomplete");
  CHECK(shop.expect(3, {"verify"}).output_contains("shard s1"));
  destination.start();
  shop.ok({"verify"});
}

}  // namespace pgreshard::test
