#include "tests/schema_changes/shop.hpp"

namespace pgreshard::test {

TEST_CASE("a table with no rule, or a rule with no table, blocks only new moves", "[I5]") {
  const InstalledFleet fleet(make_shop_plan());
  fleet.ok({"move", "1", "--to", "s1"});
  fleet.ok({"move", "2", "--to", "s1", "--until", "replay"});
  fleet["s1"].run("UPDATE orders SET total = -1 WHERE tenant_id = 1");
  fleet["main"].run(
      "CREATE TABLE prices_backup AS TABLE prices; CREATE TABLE orders_backup AS TABLE orders");
  run_on_both_shards(fleet, "DROP TABLE jobs");

  fleet.expect_error(1, "classification", {"cutover", "2"});
  fleet.expect_error(1, "classification", {"status", "--check"});
  fleet.expect_error(1, "classification", {"verify"});
  fleet.ok({"abort", "2"});
  fleet.expect_error(1, "classification", {"move", "2", "--to", "s1"});

  fleet.ok({"place", "3"});
  CHECK(
      fleet.ok({"query", "SELECT sum(total) FROM orders WHERE total < 0"}).output_contains("-10"));
  fleet.expect_error(2, "usage.unclassified-table", {"query", "TABLE prices_backup"});
  fleet.ok({"rollback", "1"});
  CHECK(fleet["main"].count("orders", "total = -1") == 10);
  CHECK(fleet["main"].count("orders_backup") == 20);

  const Process worker = fleet.start_worker();
  fleet["main"].run("INSERT INTO prices VALUES (2, 200)");
  REQUIRE(wait_until([&] { return fleet["s1"].count("prices") == 2; }));
}

TEST_CASE("a rollback refuses to leave a tenant's rows behind in a table with no rule", "[I5]") {
  const InstalledFleet fleet(make_shop_plan());
  fleet.ok({"move", "1", "--to", "s1"});

  run_on_both_shards(fleet, "ALTER TABLE events RENAME tenant_id TO account_id");
  fleet.expect_error(1, "classification", {"rollback", "1"});
  run_on_both_shards(fleet, "ALTER TABLE events RENAME account_id TO tenant_id");

  run_on_both_shards(fleet, "CREATE TABLE notes (order_id bigint REFERENCES orders)");
  fleet["s1"].run("INSERT INTO notes SELECT id FROM orders");
  fleet.expect_error(1, "classification", {"rollback", "1"});
  fleet["s1"].run("DELETE FROM notes");
  fleet.ok({"rollback", "1"});
}

TEST_CASE("a worker fences and spaces the new tables whose owner is certain", "[I6]") {
  const InstalledFleet fleet(make_shop_plan());
  fleet.ok({"move", "1", "--to", "s1"});
  fleet.ok({"cleanup", "1", "--now"});
  fleet.ok({"status", "--check"});
  run_on_both_shards(fleet, R"(
    CREATE TABLE invoices (id bigserial PRIMARY KEY, tenant_id int NOT NULL);
    CREATE TABLE lines (id bigserial PRIMARY KEY, order_id bigint NOT NULL REFERENCES orders);
    CREATE TABLE taxes (id bigserial PRIMARY KEY, line_id bigint NOT NULL REFERENCES lines);
    CREATE TABLE swaps (id int PRIMARY KEY, given bigint NOT NULL REFERENCES orders,
                        taken bigint NOT NULL REFERENCES orders);
    CREATE TABLE hints (id int PRIMARY KEY, order_id bigint REFERENCES orders))");
  fleet["main"].run("CREATE TABLE drafts (id int PRIMARY KEY, tenant_id int NOT NULL)");
  const auto find_problem_objects = [&] {
    std::set<std::string> objects;
    const nlohmann::json status = fleet.json({"status"});
    for (const auto& problem : status.at("problems")) {
      objects.insert(problem.at("object").get<std::string>());
    }
    return objects;
  };
  const Outcome unfenced = fleet.expect_error(1, "fences", {"status", "--check"});
  CHECK(unfenced.get_error_codes().contains("sequences.not-installed"));

  Process worker = fleet.start_worker();
  REQUIRE(wait_until([&] { return worker.has_event("rules.reloaded"); }));
  REQUIRE(wait_until([&] {
    return find_problem_objects() == std::set<std::string>{"swaps on main", "swaps on s1",
                                                           "hints on main", "hints on s1",
                                                           "drafts on main"};
  }));
  CHECK(fleet["main"].app().sqlstate("INSERT INTO invoices (tenant_id) VALUES (1)") == "RS001");
  for (const std::string sequence : {"invoices_id_seq", "lines_id_seq", "taxes_id_seq"}) {
    const std::string remainder = "SELECT nextval('" + sequence + "') % 32";
    CHECK(fleet["main"].number(remainder) == 0);
    CHECK(fleet["s1"].number(remainder) == 1);
  }

  run_on_both_shards(fleet, "DROP TABLE IF EXISTS swaps, hints, drafts");
  REQUIRE(wait_until([&] { return fleet.run({"status", "--check"}).code == 0; }));
  fleet["main"].run(
      "INSERT INTO lines (order_id) SELECT id FROM orders; "
      "INSERT INTO taxes (line_id) SELECT id FROM lines");
  fleet.ok({"install"});  // keeps the inferred rules
  fleet.ok({"move", "2", "--to", "s1"});
  require_same_rows(fleet["main"], fleet["s1"], {"lines", "taxes"});
}

TEST_CASE("an inferred rule stays until no shard has its table", "[I6]") {
  const InstalledFleet fleet(make_shop_plan());
  const Process worker = fleet.start_worker();
  const auto is_published = [&](const std::string& table) {
    return fleet["main"]
        .value("SELECT document FROM pgreshard.rules ORDER BY version DESC LIMIT 1")
        .contains(table);
  };
  const auto create_child_table = [&](const std::string& table) {
    run_on_both_shards(fleet,
                       "CREATE TABLE " + table +
                           " (id uuid PRIMARY KEY, order_id bigint NOT NULL REFERENCES orders)");
    REQUIRE(wait_until([&] { return is_published(table); }));
  };
  create_child_table("coupons");
  fleet["main"].run("DROP TABLE coupons");
  create_child_table("refunds");
  CHECK(is_published("coupons"));
  fleet.ok({"query", "SELECT count(*) FROM orders"});

  fleet["s1"].run("DROP TABLE coupons");
  CHECK(wait_until([&] { return !is_published("coupons"); }));
}

}  // namespace pgreshard::test
