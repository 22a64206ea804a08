#include "tests/verify/shop.hpp"

namespace pgreshard::test {

TEST_CASE("a deferrable constraint that another tenant's row breaks stops the move", "[A14]") {
  const std::string constraint =
      GENERATE("UNIQUE (room)", "UNIQUE NULLS NOT DISTINCT (guest)",
               "EXCLUDE USING gist (int4range(room, room + 2) WITH &&) WHERE (room > 0)");
  const InstalledFleet fleet(
      {.schema =
           fmt::format("CREATE TABLE bookings (id bigserial PRIMARY KEY, tenant_id int NOT NULL, "
                       "room int, guest text, CONSTRAINT one_each {} DEFERRABLE);"
                       "INSERT INTO bookings (tenant_id, room, guest) VALUES (1, 10, NULL), "
                       "(1, 20, 'a'), (2, 30, 'b')",
                       constraint),
       .config = "tenant: {column: tenant_id}\naccept: {unique_per_shard: all}"});
  fleet.ok({"move", "2", "--to", "s1"});
  fleet.ok({"move", "1", "--to", "s1", "--until", "backfill"});
  tamper(fleet["s1"], "UPDATE bookings SET room = 10, guest = NULL WHERE tenant_id = 2");

  const Outcome refusal = fleet.expect_problem(1, "constraint", {"move", "1", "--to", "s1"});
  CHECK(refusal.output_contains("one_each"));
  CHECK(refusal.output_contains("1 row, such as (id)=(1)"));
  fleet["s1"].app().run("UPDATE bookings SET room = 30, guest = 'b' WHERE tenant_id = 2");
  fleet.ok({"move", "1", "--to", "s1"});
}

TEST_CASE("a row that comes to point at another tenant's stops the move", "[A5]") {
  const Shop shop;
  shop.move_until("replay");
  shop["main"].app().run("UPDATE orders SET user_id = 2 WHERE id = 4");
  const Outcome outcome = shop.expect_problem(1, "foreign-key", {"verify", "1"});
  CHECK(outcome.output_contains("orders_user_id_fkey"));
  CHECK(outcome.output_contains("(id)=(4)"));
  shop.expect(1, {"move", "1", "--to", "s1"});
}

TEST_CASE("a row that dangles on the source too is copied as it is") {
  const Shop shop;
  tamper(shop["main"], "UPDATE orders SET user_id = 99 WHERE id = 4");
  shop.move_until("verify");
}

}  // namespace pgreshard::test
