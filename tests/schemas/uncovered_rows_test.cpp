#include "tests/schemas/trial.hpp"

namespace pgreshard::test {
namespace {

const std::string order_comments_rule = by_tenant_id + R"(
tables:
  comments:
    via:
      - {table: orders, join: {subject_id: id}, where: "subject_type = 'Order'"}
)";
const std::string invoice_comments_path =
    "      - {table: invoices, join: {subject_id: id}, where: \"subject_type = 'Invoice'\"}\n";
const std::string add_invoice_comment = "INSERT INTO comments VALUES (3, 'Invoice', '1')";

FleetPlan make_comments_plan(const std::string& subject_id_type = "int") {
  return {.schema = fmt::format(R"(
    CREATE TABLE orders (id serial PRIMARY KEY, tenant_id int NOT NULL);
    CREATE TABLE invoices (id serial PRIMARY KEY, tenant_id int NOT NULL);
    CREATE TABLE comments (id serial PRIMARY KEY, subject_type text, subject_id {});
    INSERT INTO orders VALUES (1, 1), (2, 2);
    INSERT INTO invoices VALUES (1, 1);
    INSERT INTO comments VALUES (1, 'Order', '1'), (2, NULL, NULL))",
                                subject_id_type),
          .config = order_comments_rule};
}

}  // namespace

TEST_CASE("a polymorphic type that no rule covers stops the cutover", "[G10]") {
  Fleet fleet(make_comments_plan());
  begin_move(fleet);
  fleet["main"].app().run(add_invoice_comment);

  fleet.expect_error(1, "ownerless-rows.uncovered-type", {"cutover", "1"});
  fleet.expect_error(1, "ownerless-rows.uncovered-type", {"check"});
  CHECK(fleet["main"].app().sqlstate("UPDATE orders SET id = id WHERE tenant_id = 1") == "");

  SECTION("until a path covers it") {
    fleet.configure(order_comments_rule + invoice_comments_path);
    fleet.ok({"install"});
    require_moves(fleet, {{"comments", "id IN (1, 3)"}});
  }
  SECTION("until it is declared ownerless") {
    fleet.configure(order_comments_rule + "    ownerless: subject_type = 'Invoice'");
    fleet.ok({"install"});
    require_moves(fleet, {{"comments", "id = 1"}});
  }
}

TEST_CASE("a polymorphic type that appears after the last search stops the cleanup", "[G10]") {
  Fleet fleet(make_comments_plan());
  fleet.ok({"install"});
  Process move = fleet.freeze_at("armed", {"move", "1", "--to", "s1"});
  fleet["main"].app().run(add_invoice_comment);
  move.thaw();
  REQUIRE(move.wait().code == 0);

  // Reverse replication would delete the row once a path covers it.
  Process worker = fleet.start_worker();
  REQUIRE(wait_until([&] {
    return worker.has_event("ownerless-rows.uncovered-type") ||
           fleet["main"].count("pgreshard.moves") > 1;
  }));
  CHECK(fleet["main"].count("pgreshard.moves") == 1);
  CHECK(worker.interrupt().code == 0);

  fleet.expect_error(1, "ownerless-rows.uncovered-type", {"cleanup", "1", "--now"});
  // The new path gives the tenant a row that only its old copy has.
  fleet.configure(order_comments_rule + invoice_comments_path);
  fleet.ok({"install"});
  fleet.expect(1, {"cleanup", "1", "--now"});
  CHECK(fleet["main"].count("invoices") == 1);
  CHECK(fleet["main"].count("comments", "id = 3") == 1);
}

TEST_CASE(
    "a polymorphic type that appears in the hold stops cleanup and rollback until it has a path",
    "[G10]") {
  Fleet fleet(make_comments_plan());
  fleet.ok({"install"});
  fleet.ok({"move", "1", "--to", "s1"});
  fleet["s1"].app().run(add_invoice_comment);
  fleet["main"].app().run(
      "INSERT INTO invoices VALUES (2, 2); INSERT INTO comments VALUES (4, 'Invoice', 2)");
  fleet.expect_error(1, "ownerless-rows.uncovered-type", {"cleanup", "1", "--now"});
  fleet.expect_error(1, "ownerless-rows.uncovered-type", {"rollback", "1"});

  fleet.configure(order_comments_rule + invoice_comments_path);
  fleet.ok({"install"});
  SECTION("cleanup") {
    fleet.ok({"cleanup", "1", "--now"});
    CHECK(fleet["main"].rows("SELECT id FROM comments ORDER BY id") == Rows{{"2"}, {"4"}});
  }
  SECTION("rollback") {
    fleet.ok({"rollback", "1"});
    CHECK(fleet["main"].count("comments") == 4);
  }
}

TEST_CASE("a key in a spelling that does not join stops the cutover", "[G9][G10]") {
  const Fleet fleet(make_comments_plan("text"));
  begin_move(fleet);
  fleet["main"].app().run("INSERT INTO comments VALUES (3, 'Order', '001')");
  fleet.expect_error(1, "ownerless-rows.key-spelling", {"cutover", "1"});

  fleet["main"].app().run("UPDATE comments SET subject_id = subject_id::int");
  require_moves(fleet, {{"comments", "id IN (1, 3)"}});
}

}  // namespace pgreshard::test
