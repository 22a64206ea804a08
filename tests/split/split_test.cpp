#include "tests/split/shop.hpp"
#include "tests/support/pgbouncer.hpp"

namespace pgreshard::test {
namespace {

void require_spread(const SplitShop& shop, const std::vector<std::string>& shard_of_bucket) {
  for (const int user : {2, 7, 3, 1}) {
    INFO("user " << user);
    const std::string& shard = shard_of_bucket.at(bucket_of_user.at(user - 1));
    CHECK(shop.get_shard(user) == shard);
    CHECK(shop.find_accepting_shards(user) == Row{shard});
  }
}

}  // namespace

TEST_CASE("a live tenant is split, moved on, rolled back and brought together, through kills") {
  const SplitShop shop("1h");
  const auto other_tenant_rows = read_table_contents(shop["main"], "orders", "tenant_id = 2");
  Shoppers shoppers(shop);
  shoppers.wait_for_writes();

  for (const char* point : {"split-recorded", "split-fenced", "backfill-chunk",
                            "shared-rows-written", "cutover-closed", "cutover-routed"}) {
    INFO("killed at " << point);
    shop.kill_at(point, split_first());
    CHECK(shop.find_accepting_shards(3).size() <= 1);
  }
  shop.ok(split_first());
  shoppers.wait_for_writes();
  require_spread(shop, {"main", "main", "s1", "s2"});

  shop.ok({"rollback", "1#2"});
  shop.ok({"move", "1#0", "--to", "s2"});
  shoppers.wait_for_writes();
  require_spread(shop, {"s2", "main", "main", "s2"});

  shop.kill_at("cleanup-batch", {"cleanup", "1", "--now"});
  shop.ok({"cleanup", "1", "--now"});
  CHECK(shop.read_first_tenant_rows("s1") == 0);

  shop.kill_at("cutover-opened", {"move", "1", "--to", "s2"}, 3);  // that of the base
  shop.ok({"move", "1", "--to", "s2"});
  shoppers.wait_for_writes();
  shop.kill_at("merge-recorded", {"cleanup", "1", "--now"});
  shop.ok({"resume"});

  shoppers.require_intact();
  require_spread(shop, {"s2", "s2", "s2", "s2"});
  CHECK(shop["main"].count("pgreshard.routes", "tenant LIKE '%#%'") == 0);
  CHECK(shop.read_first_tenant_rows("main") == 0);
  CHECK(shop["s2"].count("settings") == 1);
  require_same(other_tenant_rows, read_table_contents(shop["main"], "orders", "tenant_id = 2"));
  CHECK(shop.find_leaked_objects() == "");
  shop.ok({"verify"});
}

TEST_CASE("a split tenant's other tables have one writer, and are replicated to its buckets") {
  SplitShop shop("0s");
  const std::string loaded = dump(shop["main"]);
  const nlohmann::json plan = shop.json(split_first({"--dry-run"}));
  CHECK(dump(shop["main"]) == loaded);
  // Each user has as many orders as its number, and four rows for each.
  CHECK(plan.at("rows") == nlohmann::json{{"main", 4 * 26}, {"s1", 4 * 13}, {"s2", 4 * 39}});
  CHECK(plan.at("tables").at("staying") == nlohmann::json::array({"settings"}));

  // User 15 is in bucket 2, and newer than the replicated parent rows.
  Process split = shop.freeze_at("cutover-prepared", split_first());
  shop["main"].app().run(
      "INSERT INTO users VALUES (1, 15, 'late');"
      "INSERT INTO orders (tenant_id, user_id, token) VALUES (1, 15, 'late')");
  split.thaw();
  REQUIRE(split.wait().code == 0);
  CHECK(shop["s1"].count("orders JOIN users u ON u.id = user_id") == 14);
  CHECK(shop["main"].count("orders", "tenant_id = 1") == 26);
  CHECK(shop["s1"].count("settings") == 0);

  CHECK(shop.attempt("s1", "UPDATE users SET name = 'x' WHERE id = 3") == "RS001");
  CHECK(shop.attempt("main",
                     "INSERT INTO orders (tenant_id, user_id, token) VALUES (1, 2, 'x');"
                     "UPDATE orders SET user_id = 3 WHERE token = 'x'") == "RS001");
  CHECK(shop.json({"route", "1", "003"}).at("write") == "s1");
  CHECK(shop.json({"route", "1"}).at("shards") == nlohmann::json::array({"main", "s1", "s2"}));
  CHECK(shop["main"].app().column("SELECT write_shard FROM pgreshard.route('1')") ==
        Row{"main", "s1", "s2"});
  CHECK(shop["s1"].app().rows(
            "SELECT pgreshard.owns_base('1'), pgreshard.owns(pgreshard.part('1', '3'))") ==
        Rows{{"f", "t"}});
  shop.expect(2, {"route", "1", "three"});
  shop.expect(1, {"move", "1#4", "--to", "s1"});

  shop["main"].app().run(
      "UPDATE users SET name = 'new' WHERE tenant_id = 1 AND id = 10;"
      "INSERT INTO users VALUES (1, 18, 'user 10');"
      "DELETE FROM users WHERE tenant_id = 1 AND id = 15");
  Process worker = shop.start({"worker"});
  REQUIRE(wait_until([&] {
    return read_table_contents(shop["s2"], "users") ==
               read_table_contents(shop["main"], "users", "tenant_id = 1") &&
           shop["s1"].count("users", "id = 18") == 1;
  }));
  CHECK(shop["s1"].count("users", "id = 15") == 1);  // for its order
  shop.expect_problem(1, "lent-rows", {"verify", "1"});
  CHECK(shop.expect_error(1, "shared-rows.retained", {"move", "1#2", "--to", "main"})
            .output_contains("(1, 15)"));
  shop["s1"].app().run("DELETE FROM orders WHERE user_id = 15");
  shop.ok({"abort", "1"});
  REQUIRE(wait_until([&] { return shop["s1"].count("users", "id = 15") == 0; }));

  shop.add_shard({"s3"});
  shop.ok({"install"});
  CHECK(shop.attempt("s3", "INSERT INTO tenants VALUES (1)") == "RS001");
  shop.ok({"verify"});
}

TEST_CASE("a row that is kept for a bucket keeps its owner, moves with it, and holds up no other") {
  const SplitShop shop("0s", R"(
      CREATE TABLE products (id bigserial PRIMARY KEY, tenant_id bigint NOT NULL);
      CREATE TABLE variants (id bigserial PRIMARY KEY, product_id bigint NOT NULL REFERENCES products);
      ALTER TABLE orders ADD variant_id bigint REFERENCES variants)",
                       "variants: {via: products}");
  const auto counted_variants = [&] {
    return shop.json({"query", "SELECT count(*) FROM variants"}).at(0).at("count");
  };
  Client base = shop["main"].app();
  base.run("INSERT INTO users VALUES (1, 15, 'late')");
  shop.ok(split_first());
  base.run("INSERT INTO products VALUES (1, 1); INSERT INTO variants VALUES (1, 1)");
  shop.kill_at("shared-rows-written", {"resume"}, 2);
  CHECK(counted_variants() == 1);

  base.run("INSERT INTO products VALUES (2, 1)");
  Process replication = shop.freeze_at("shared-rows-written", {"resume"});
  // Too new for the comparison of the products, but not for that of the variants.
  base.run("INSERT INTO products VALUES (3, 1); INSERT INTO variants VALUES (3, 3)");
  replication.thaw();
  REQUIRE(replication.wait().code == 0);
  CHECK(counted_variants() == 2);

  shop["s1"].app().run(
      "INSERT INTO orders (tenant_id, user_id, token, variant_id) VALUES (1, 15, 'late', 1)");
  base.run(
      "DELETE FROM variants; DELETE FROM products; DELETE FROM users WHERE id = 15;"
      "INSERT INTO users VALUES (1, 20, 'late'), (1, 21, 'innocent')");
  shop.expect_problem(1, "shared-rows.rejected", {"resume"});
  CHECK(shop["s1"].count("users", "id = 21") == 1);
  CHECK(shop["s2"].count("users", "id = 21") == 1);
  base.run("DELETE FROM users WHERE id = 20");
  shop.ok({"resume"});
  CHECK(shop["s1"].count("products") == 1);
  CHECK(counted_variants() == 0);

  shop.ok({"move", "1#2", "--to", "s2"});
  CHECK(shop["s2"].count("users", "id = 15") == 1);
  CHECK(shop["s2"].count("variants JOIN products p ON p.id = product_id") == 1);
  shop["s2"].app().run("DELETE FROM orders WHERE user_id = 15");
  shop.ok({"resume"});
  for (const char* shard : {"s1", "s2"}) {
    CHECK(shop[shard].count("variants") + shop[shard].count("products") == 0);
  }
}

TEST_CASE("the old copy of a bucket is fenced, and a rollback returns its writes") {
  const Pooler pooler;
  SplitShop shop("1h");
  shop.configure(SplitShop::settings("1h") + "router: {pgbouncer: [" +
                 pooler.entry("tenants: [1]") + "]}");
  shop.ok(split_first());
  CHECK(pooler.get_alias_database("tenant_1.bucket2") == shop["s1"].name());

  const std::string order = shop["s1"].value("SELECT min(id) FROM orders");
  for (const char* write :
       {"DELETE FROM items WHERE order_id = {}", "DELETE FROM notes WHERE order_id = {}",
        "INSERT INTO items (tenant_id, order_id) VALUES (1, {})",
        "UPDATE orders SET revision = 7 WHERE id = {}",
        "DELETE FROM payments WHERE tenant_id = 1 AND payer = 10 AND {} > 0"}) {
    const std::string sql = fmt::format(fmt::runtime(write), order);
    INFO(sql);
    CHECK(shop.attempt("main", sql) == "RS001");
    shop["s1"].app().run(sql);
  }
  shop.ok({"verify", "1"});

  shop.ok({"rollback", "1"});
  require_spread(shop, {"main", "main", "main", "main"});
  require_same_rows(shop["s1"], shop["main"], {"orders"}, "tenant_id = 1 AND user_id IN (3, 10)");
  require_same_rows(shop["s1"], shop["main"], {"items"}, "order_id = " + order);
  CHECK(shop["main"].count("payments", "tenant_id = 1 AND payer = 10") == 0);

  shop["s2"].admin().run("SET session_replication_role = replica; UPDATE orders SET revision = 9");
  CHECK(shop.expect_problem(1, "seal.broken", {"cleanup", "1", "--now"}).output_contains("1#3"));
  CHECK(shop.read_first_tenant_rows("s1") == 0);
  CHECK(shop["s2"].count("orders") == 39);
}

TEST_CASE("a split that would break a constraint is refused, with each one's name") {
  const SplitShop shop("1h", R"(
      ALTER TABLE settings ADD last_order bigint REFERENCES orders;
      ALTER TABLE orders ADD number integer, ADD CONSTRAINT one_number UNIQUE (tenant_id, number),
          ADD replaces bigint REFERENCES orders, ADD weight numeric;
      CREATE EXTENSION btree_gist;
      ALTER TABLE orders ADD seat integer,
          ADD CONSTRAINT one_holder EXCLUDE USING gist (tenant_id WITH =, seat WITH =, user_id WITH <>),
          ADD CONSTRAINT one_booking EXCLUDE USING gist (tenant_id WITH =, seat WITH <>, user_id WITH =);
      CREATE TABLE readings (tenant_id bigint, device_id uuid, day date,
          order_id bigint NOT NULL REFERENCES orders, PRIMARY KEY (tenant_id, device_id, day));
      CREATE TABLE receipts (tenant_id bigint, id uuid,
          order_id bigint NOT NULL REFERENCES orders, PRIMARY KEY (tenant_id, id)))");
  const std::string before = dump(shop["main"]);
  const Outcome refused = shop.expect_problem(1, "split-unique", split_first());
  CHECK(refused.has_problem("split-foreign-key"));
  for (const char* name : {"settings_last_order_fkey", "orders_replaces_fkey", "one_number",
                           "one_holder", "readings_pkey"}) {
    INFO(name);
    CHECK(refused.output_contains(name));
  }
  for (const char* name : {"orders_pkey", "one_booking", "receipts_pkey"}) {
    CHECK_FALSE(refused.output_contains(name));
  }

  const auto split_by = [&](int code, const std::string& by, const std::string& to = "main,s1") {
    return shop.expect_problem(code, code == 2 ? "usage" : "split.invalid-key",
                               {"split", "1", "--by", by, "--to", to});
  };
  CHECK(split_by(2, "orders.userid").output_contains("orders.user_id"));
  CHECK(split_by(1, "orders.weight").output_contains("integer, uuid or text"));
  CHECK(split_by(1, "notes.order_id").output_contains("no tenant column"));
  CHECK(split_by(2, "orders.user_id", "s1,s1").output_contains("different shards"));
  CHECK(dump(shop["main"]) == before);
}

TEST_CASE("plan suggests a split for a tenant that fits on no shard") {
  const InstalledFleet fleet({.schema = make_ledger_schema(1, 2000),
                              .shards = {{.name = "main", .keys = "capacity: 50KB"},
                                         {.name = "s1", .keys = "capacity: 50KB"}}});
  CHECK(fleet.ok({"plan"}).output_contains("pgreshard split 1 --by"));
}

}  // namespace pgreshard::test
