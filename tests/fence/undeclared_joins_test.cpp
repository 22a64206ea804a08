#include "tests/fence/scenario.hpp"

// Rows that are owned through a join with no foreign key, and so can lack their parent.
namespace pgreshard::test {
namespace {

// Tenant 1 has gone to s1, and left nothing behind.
struct CommentedOrders : InstalledFleet {
  CommentedOrders()
      : InstalledFleet({.schema = R"(
          CREATE TABLE orders (id serial PRIMARY KEY, tenant_id int NOT NULL);
          CREATE TABLE comments (id serial PRIMARY KEY, kind text, subject_id bigint);
          CREATE INDEX ON comments (subject_id);
          INSERT INTO orders (tenant_id) VALUES (1), (2), (2))",
                        .config = R"(
tenant: {column: tenant_id}
move: {hold: 0s}
tables:
  comments: {via: [{table: orders, join: {subject_id: id}, where: "kind = 'Order'"}]}
)"}) {
    ok(move_first());
  }

  [[nodiscard]] std::string comment(const std::string& shard, const std::string& subject,
                                    const std::string& kind = "Order") const {
    return (*this)[shard].app().sqlstate(
        fmt::format("INSERT INTO comments VALUES (DEFAULT, '{}', {})", kind, subject));
  }
};

}  // namespace

TEST_CASE("a child of a parent that was cleaned up is redirected, and an orphan is not", "[E2]") {
  const CommentedOrders fleet;
  REQUIRE(fleet["main"].count("orders", "id = 1") == 0);
  fleet["main"].app().run("DELETE FROM orders WHERE id = 3");
  CHECK(fleet.comment("main", "1") == "RS001");
  CHECK(fleet.comment("s1", "1") == "");
  CHECK(fleet.comment("main", "1", "Invoice") == "");
  for (const char* subject : {"2", "3", "NULL", "9000000000"}) {
    CHECK(fleet.comment("main", subject) == "");
  }
  fleet.ok({"verify"});

  fleet["main"].run("ALTER TABLE orders RENAME TO sales; ALTER TABLE comments RENAME kind TO type");
  CHECK(fleet.comment("main", "1") == "RS001");
  CHECK(fleet.comment("main", "2") == "");
}

TEST_CASE("the audit finds a child whose parent was made on another shard") {
  const CommentedOrders fleet;
  fleet["main"].admin().run(
      "SET session_replication_role = replica; INSERT INTO comments VALUES (DEFAULT, 'Order', " +
      fleet["s1"].app().value("INSERT INTO orders (tenant_id) VALUES (1) RETURNING id") + ")");
  CHECK(fleet.expect_problem(1, "stray-rows", {"verify"}).output_contains("tenant 1 on main"));
  CHECK(fleet.expect_problem(1, "stray-rows", {"verify", "1"}).output_contains("1 in comments"));
  fleet.ok({"verify", "2"});
}

}  // namespace pgreshard::test
