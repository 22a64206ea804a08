#include "tests/split/shop.hpp"

namespace pgreshard::test {

TEST_CASE("a mirror has each row once while a live tenant is split, moved on and merged") {
  const SplitShop shop("0s");
  const Database mirror(Server::shared(2));
  const Arguments once{"mirror", "--to", mirror.url(), "--once"};
  shop.ok(once);
  {
    Process following = shop.start({"mirror"});
    Shoppers shoppers(shop);
    shop.ok(split_first());
    shoppers.wait_for_writes();
    shop.ok({"move", "1#0", "--to", "s2"});
    shoppers.require_intact();
    shop.ok(once);
    CHECK(following.kill().code == killed_code);
  }
  // These are replicated to the other shards too.
  require_same_rows(shop["main"], mirror, {"users"});
  for (const char* shard : {"main", "s1", "s2"}) {
    const std::string users = fmt::format(
        "tenant_id = 1 AND user_id IN ({})",
        shop[shard].value(
            "SELECT string_agg(DISTINCT user_id::text, ',') FROM orders WHERE tenant_id = 1"));
    require_same_rows(shop[shard], mirror, {"orders"}, users);
    require_same_rows(shop[shard], mirror, {"items", "notes"},
                      "order_id IN (SELECT id FROM orders WHERE " + users + ")");
  }

  shop.ok({"move", "1", "--to", "s1"});
  shop["s1"].app().run("DELETE FROM payments WHERE payer = 3");
  shop.ok(once);
  for (const char* table :
       {"tenants", "users", "settings", "orders", "items", "notes", "payments"}) {
    std::vector<std::string> owned = read_table_contents(shop["main"], table);
    owned.append_range(read_table_contents(shop["s1"], table));
    std::ranges::sort(owned);
    INFO(table);
    require_same(owned, read_table_contents(mirror, table));
  }
}

TEST_CASE("a mirror keeps no child of a parent that it had yet to fetch when a bucket left") {
  const SplitShop shop("0s");
  const Database mirror(Server::shared(2));
  const Arguments once{"mirror", "--to", mirror.url(), "--once"};
  shop.ok(split_first({"--until", "backfill"}));
  shop.ok(once);
  shop["main"].app().run(
      "WITH o AS (INSERT INTO orders (tenant_id, user_id, token) VALUES (1, 3, 'brief') "
      "RETURNING id) INSERT INTO items (tenant_id, order_id) SELECT 1, id FROM o");
  shop.ok(split_first());
  REQUIRE(shop["s1"].app().rows("DELETE FROM orders WHERE token = 'brief' RETURNING id").size() ==
          1);
  shop.ok(once);
  CHECK(mirror.count("items", "order_id NOT IN (SELECT id FROM orders)") == 0);
}

TEST_CASE("a mirror gets the new rows of a tenant that was split away from home") {
  const SplitShop shop("0s", R"(
      CREATE TABLE labels (name text PRIMARY KEY, tenant_id bigint NOT NULL);
      CREATE TABLE agents (id bigserial PRIMARY KEY, email text UNIQUE);
      ALTER TABLE orders ADD label text REFERENCES labels, ADD agent text REFERENCES agents (email))",
                       "agents: {local: copy_referenced}",
                       "accept: {unique_per_shard: [labels_pkey, agents_email_key]}\n");
  const Database mirror(Server::shared(2));
  const Arguments once{"mirror", "--to", mirror.url(), "--once"};
  shop.ok({"move", "1", "--to", "s1"});
  shop.ok({"split", "1", "--by", "orders.user_id", "--to", "s1,s2", "--buckets", "2"});
  shop.ok(once);
  Client base = shop["s1"].app();

  SECTION("replicated parent rows, with a key that holds on each shard only") {
    base.run("INSERT INTO labels VALUES ('new', 1)");
    shop.ok(once);
    CHECK(mirror.count("labels") == 1);
  }
  SECTION("those that it references by a second key") {
    base.run(
        "INSERT INTO agents (email) VALUES ('new');"
        "UPDATE orders SET agent = 'new' WHERE tenant_id = 1");
    shop.ok(once);
    CHECK(mirror.count("agents") == 1);
  }
  SECTION("during and after a merge that is interrupted") {
    const auto orders_arrive = [&](const std::string& token) {
      base.run(fmt::format(
          "INSERT INTO orders (tenant_id, user_id, token) SELECT 1, id, '{}' FROM users", token));
      return wait_until([&] { return mirror.count("orders", "token = " + literal(token)) == 12; });
    };
    const Process following = shop.start({"mirror"});
    shop.kill_at("merge-recorded", {"move", "1", "--to", "s1"});
    REQUIRE(orders_arrive("before"));
    shop.kill_at("split-fenced", {"resume"}, 3);
    CHECK(orders_arrive("during"));
    shop.ok({"resume"});
    CHECK(orders_arrive("after"));
    CHECK(wait_until([&] { return mirror.count("pgreshard.source_splits") == 0; }));
  }
}

}  // namespace pgreshard::test
