#include "tests/verify/shop.hpp"

namespace pgreshard::test {
namespace {

void require_cleanup_refused(const Shop& shop, const std::string& error_code,
                             const std::string& cause) {
  CHECK(shop.expect_problem(1, error_code, {"verify", "1"}).output_contains(cause));
  CHECK(shop.expect_problem(1, error_code, {"cleanup", "1", "--now"}).output_contains(cause));
  CHECK(shop["main"].count("users", "tenant_id = 1") == 1);
}

void require_cleanup_done(const Shop& shop) {
  shop.ok({"verify", "1"});
  shop.ok({"cleanup", "1", "--now"});
  CHECK(shop["main"].count("users", "tenant_id = 1") == 0);
}

}  // namespace

TEST_CASE("a late write to the old copy stops the cleanup until an operator accepts it", "[E10]") {
  const Shop shop;
  shop.move_until("hold");
  shop["s1"].app().run("UPDATE orders SET total = 0");
  shop["main"].app().run("UPDATE orders SET total = 0 WHERE tenant_id = 2");
  CHECK(shop.ok({"verify", "1"}).output_contains("against its seal"));

  const std::vector<std::pair<std::string, std::string>> writes{
      {"UPDATE orders SET total = -total WHERE id = 3",
       "orders has other values in total (written since: 1 row, such as (id)=(3))"},
      {"UPDATE notes SET body = 'secret ' || 3 - id WHERE id < 3",
       "notes has other values in body"},
      {"INSERT INTO coupons VALUES (1, 'late')", "(tenant_id, code)=(1, late)"},
      {"DELETE FROM visits WHERE tenant_id = 1", "visits had 2 rows and has 0"}};
  for (const auto& [sql, cause] : writes) {
    tamper(shop["main"], sql);
    require_cleanup_refused(shop, "seal.broken", cause);
    shop.ok({"verify", "1", "--reseal"});
  }
  require_cleanup_done(shop);
  shop.expect(1, {"verify", "1", "--reseal"});
}

TEST_CASE("a late write between a kill and the sealing is not sealed in", "[E10][E7]") {
  const Shop shop;
  shop.kill_at(GENERATE("cutover-routed", "cutover-resumed"), {"move", "1", "--to", "s1"});
  tamper(shop["main"], "UPDATE notes SET body = 'late' WHERE id = 3");
  shop.ok({"resume"});
  require_cleanup_refused(shop, "seal.unproven", "written since: 1 row, such as (id)=(3)");
}

TEST_CASE("repair brings an old copy up to date, but never over a late write") {
  const Shop shop;
  shop.move_until("hold");
  shop["s1"].app().run("UPDATE orders SET total = 0");
  tamper(shop["main"], "UPDATE orders SET first = 'late' WHERE id = 1");
  shop.expect(1, {"verify", "1", "--repair"});
  shop.expect(1, {"status", "--check"});
  CHECK(shop["main"].count("orders", "first = 'late'") == 1);

  shop.ok({"verify", "1", "--reseal", "--repair"});
  require_same_rows(shop["main"], shop["s1"], {"orders"}, "tenant_id = 1 AND total = 0");
  shop.ok({"status", "--check"});
  CHECK(shop.find_leaked_objects() == "");
}

TEST_CASE("an old copy that a worker keeps current is compared live") {
  const Shop shop;
  shop.move_until("hold");
  Process worker = shop.start({"worker"});
  shop["s1"].app().run("UPDATE orders SET total = 0");
  REQUIRE(wait_until([&] {
    const Outcome outcome = shop.run({"verify", "1"});
    REQUIRE((outcome.code == 0 || outcome.code == 3));
    return outcome.output_contains("rows of tenant 1 on main against s1");
  }));
  tamper(shop["main"], "UPDATE orders SET total = 5 WHERE id = 1");
  shop.expect_problem(1, "difference", {"verify", "1"});
  shop.ok({"verify", "1", "--repair"});
  CHECK(shop["s1"].count("orders", "total = 0") == 10);
}

TEST_CASE("a seal outlasts routine migrations, and still sees a late write", "[E10]") {
  const Shop shop;
  shop.move_until("hold");
  shop.migrate(R"(
    ALTER TABLE orders ADD status text NOT NULL DEFAULT 'new', ADD token uuid DEFAULT gen_random_uuid();
    ALTER TABLE orders DROP second;
    ALTER TABLE orders RENAME first TO second;
    ALTER TABLE orders ALTER second SET NOT NULL;
    ALTER TABLE users ALTER id TYPE bigint, ALTER email TYPE varchar(99);
    ALTER TABLE orders ALTER user_id TYPE bigint;
    ALTER TABLE visits RENAME TO page_views;
    DROP TABLE coupons;
    CREATE TABLE gifts (tenant_id int PRIMARY KEY))");
  shop["main"].run("VACUUM FULL");
  shop.ok({"install"});
  shop.ok({"verify", "1"});

  tamper(shop["main"], "UPDATE orders SET second = 'late' WHERE id = 1");
  require_cleanup_refused(shop, "seal.broken", "other values in second");
  tamper(shop["main"], "UPDATE orders SET second = 'ab' WHERE id = 1");
  require_cleanup_done(shop);
}

TEST_CASE("a table that is rewritten while the seal is checked raises no alarm") {
  const Shop shop;
  shop.move_until("hold");
  Process verify = shop.freeze_at("seal-matched", {"verify", "1"});
  Client migration = shop["main"].owner();
  migration.run("BEGIN; LOCK visits");
  verify.thaw();
  REQUIRE(wait_until([&] {
    return shop["main"].count("pg_stat_activity",
                              "datname = current_database() AND wait_event_type = 'Lock'") > 0;
  }));
  migration.run("ALTER TABLE visits ALTER page TYPE text USING page || ''; COMMIT");
  const Outcome outcome = verify.wait();
  INFO(outcome);
  CHECK(outcome.code == 0);
}

TEST_CASE("a migration that changes the old copy's values needs a new seal") {
  const Shop shop;
  shop.move_until("hold");
  shop.migrate("ALTER TABLE orders ALTER total TYPE bigint USING total * 100");
  require_cleanup_refused(shop, "seal.broken", "after a schema change");
  shop.ok({"verify", "1", "--reseal"});
  require_cleanup_done(shop);
}

TEST_CASE("in a wave, only the tenant that was written to has a broken seal") {
  const Shop shop;
  shop.ok({"move", "1", "2", "3", "--to", "s1"});
  shop.ok({"verify", "2"});
  tamper(shop["main"], "UPDATE notes SET body = NULL WHERE order_id = 15");
  CHECK_THAT(shop.require_audit_errors("seal"), Catch::StartsWith("tenant 2: ") &&
                                                    !Catch::Contains("tenant 1") &&
                                                    !Catch::Contains("tenant 3"));
}

TEST_CASE("the seal holds after the tenant has moved on", "[E13]") {
  const Shop shop({{"main"}, {"s1"}, {"s2"}});
  shop.move_until("hold");
  shop.ok({"move", "1", "--to", "s2"});
  shop.ok({"verify"});
  require_cleanup_done(shop);
}

TEST_CASE("a failover stops the cleanup only if it lost commits", "[E10]") {
  // The standby stops following at this step.
  const std::string last_step = GENERATE("verify", "hold", "reseal");
  Server primary;
  const Shop shop({{"main"}, {.name = "s1", .server = &primary}});
  const auto standby = primary.standby();
  const auto reach = [&](const std::string& step) {
    if (step != last_step) return;
    const std::string position = primary.admin().value("SELECT pg_current_wal_flush_lsn()");
    REQUIRE(wait_until([&] {
      return standby->admin().value(
                 fmt::format("SELECT pg_last_wal_replay_lsn() >= '{}'", position)) == "t";
    }));
    standby->promote();
  };
  shop.move_until("verify");
  reach("verify");
  shop.move_until("hold");
  reach("hold");
  shop.ok({"verify", "1", "--reseal"});
  reach("reseal");

  std::string config = read_file(shop.directory() / "pgreshard.yaml");
  const std::string url = shop["s1"].url();
  config.replace(config.find(url), url.size(), standby->url(shop["s1"].name(), owner_role));
  write_file(shop.directory() / "pgreshard.yaml", config);
  if (last_step == "reseal") {
    require_cleanup_done(shop);
  } else {
    require_cleanup_refused(
        shop, last_step == "verify" ? "owner.lost-cutover" : "owner.lost-commits", "tenant 1");
  }
}

}  // namespace pgreshard::test
