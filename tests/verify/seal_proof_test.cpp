#include "tests/verify/shop.hpp"

namespace pgreshard::test {
namespace {

void require_seal_unproven(const Shop& shop, const std::string& cause) {
  const Outcome cleanup = shop.expect(1, {"cleanup", "1", "--now", "--json"});
  CHECK(shop["main"].count("users", "tenant_id = 1") == 1);
  CHECK(cleanup.get_error_codes() == std::set<std::string>{"seal.unproven"});
  CHECK(cleanup.output_contains(cause));
  shop.expect(1, {"status", "--check"});
  shop.expect_error(1, "seal.unproven", {"verify", "1"});

  shop.ok({"verify", "1", "--reseal"});
  shop.ok({"cleanup", "1", "--now"});
  CHECK(shop["main"].count("users", "tenant_id = 1") == 0);
}

// Inserts, updates and deletes, also in a table that has no key.
void write_on_new_owner(const Shop& shop) {
  shop["s1"].app().run(
      "UPDATE orders SET total = total + 1 WHERE id = 2; DELETE FROM notes WHERE id = 2;"
      "INSERT INTO notes (order_id) VALUES (1); INSERT INTO visits VALUES (1, 'home')");
}

// Returns with reverse replication caught up, and its worker killed.
void replicate_back_and_kill_worker(const Shop& shop) {
  Process worker = shop.start({"worker"});
  write_on_new_owner(shop);
  REQUIRE(wait_until([&] {
    return shop["main"].count("pgreshard.move_tenants",
                              "standby AND stage = 'verify' AND complete") == 1 &&
           shop["main"].count("visits", "tenant_id = 1") == 3;
  }));
  worker.kill();
}

void drop_reverse_slot(const Shop& shop) {
  const std::string slots = " FROM pg_replication_slots WHERE database = current_database()";
  REQUIRE(wait_until(
      [&] { return shop["s1"].number("SELECT count(*)" + slots + " AND active") == 0; }));
  REQUIRE(shop["s1"].rows("SELECT pg_drop_replication_slot(slot_name)" + slots).size() == 1);
}

}  // namespace

TEST_CASE("any write with triggers off between a kill and the seal stops the cleanup", "[F17]") {
  const auto [sql, cause] = GENERATE(table<std::string, std::string>({
      {"DELETE FROM notes WHERE id = 3", "notes (deleted since: 1 row, such as (id)=(3))"},
      {"DELETE FROM visits WHERE ctid = '(0,1)'", "visits (deleted since"},
      {"UPDATE orders SET tenant_id = 2, user_id = 2 WHERE id = 4", "orders (deleted since: 1 row"},
      {"UPDATE orders SET first = 'late' WHERE id = 2", "orders (written since: 1 row"},
      {"INSERT INTO coupons VALUES (1, 'late')", "(tenant_id, code)=(1, late)"},
  }));
  CAPTURE(sql);
  const Shop shop;
  shop.kill_at("cutover-resumed", {"move", "1", "--to", "s1"});
  write_on_new_owner(shop);
  tamper(shop["main"], sql);
  shop.ok({"resume"});
  require_seal_unproven(shop, cause);
}

TEST_CASE("the new owner's writes between a kill and the seal raise no alarm", "[F17]") {
  const Shop shop;
  shop.kill_at("cutover-resumed", {"move", "1", "--to", "s1"});
  write_on_new_owner(shop);
  shop["main"].app().run("DELETE FROM notes WHERE order_id = 15");
  shop["s1"].run("VACUUM FULL");
  shop.ok({"resume"});
  shop.ok({"status", "--check"});
  shop.ok({"cleanup", "1", "--now"});
  CHECK(shop["main"].count("users", "tenant_id = 1") == 0);
}

TEST_CASE("a write between a tenant's cutover and the next tenant's is not sealed in", "[F17]") {
  const std::string sql =
      GENERATE("DELETE FROM notes WHERE id = 3", "UPDATE notes SET body = 'late' WHERE id = 3");
  const Shop shop;
  Process move = shop.freeze_at("cutover-prepared", {"move", "1", "2", "--to", "s1"}, 2);
  write_on_new_owner(shop);
  tamper(shop["main"], sql);
  shop["main"].app().run("UPDATE notes SET body = 'in time' WHERE order_id = 15");
  move.thaw();
  REQUIRE(move.wait().code == 0);

  shop.ok({"cleanup", "2", "--now"});
  require_seal_unproven(shop, "1 row, such as (id)=(3)");
}

TEST_CASE("reverse replication that ends while it needs repair seals only an equal copy", "[F17]") {
  const Shop shop;
  shop.move_until("hold");
  replicate_back_and_kill_worker(shop);
  drop_reverse_slot(shop);
  SECTION("with a late write") {
    tamper(shop["main"], "INSERT INTO coupons VALUES (1, 'late')");
    require_seal_unproven(shop, "(tenant_id, code)=(1, late)");
  }
  SECTION("without one") {
    shop.ok({"cleanup", "1", "--now"});
    CHECK(shop["main"].count("users", "tenant_id = 1") == 0);
  }
  CHECK(shop["s1"].list_slots_and_publications().empty());
}

TEST_CASE("a move back that is aborted before it has written is judged by the old seal", "[F17]") {
  const Shop shop;
  shop.move_until("hold");
  write_on_new_owner(shop);
  shop.kill_at("slot-created", {"rollback", "1"});
  SECTION("with a late write") {
    tamper(shop["main"], "DELETE FROM notes WHERE id = 3");
    shop.ok({"abort", "1"});
    require_seal_unproven(shop, "notes (missing");
  }
  SECTION("without one") {
    shop.ok({"abort", "1"});
    shop.ok({"cleanup", "1", "--now"});
    CHECK(shop["main"].count("users", "tenant_id = 1") == 0);
  }
}

TEST_CASE("an aborted rollback compares the old copy before it seals it", "[F17]") {
  const Shop shop;
  shop.move_until("hold");
  write_on_new_owner(shop);
  shop.kill_at("armed", {"rollback", "1"});
  tamper(shop["main"], "UPDATE notes SET body = 'late' WHERE id = 3");
  shop["s1"].app().run("UPDATE orders SET total = 0");
  shop.ok({"abort", "1"});
  require_seal_unproven(shop, "reverse replication: notes (changed: 1 row, such as (id)=(3))");
}

TEST_CASE("a kill while reverse replication ends raises no alarm", "[F17]") {
  const Shop shop;
  shop.move_until("hold");
  replicate_back_and_kill_worker(shop);
  shop.kill_at("seal-summed", {"resume"});
  write_on_new_owner(shop);
  shop.ok({"cleanup", "1", "--now"});
  CHECK(shop["main"].count("users", "tenant_id = 1") == 0);
}

}  // namespace pgreshard::test
