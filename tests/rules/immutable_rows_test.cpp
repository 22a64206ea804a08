#include "tests/rules/saas.hpp"

namespace pgreshard::test {
namespace {

FleetPlan make_blobs_plan() {
  return {.schema = R"(
      CREATE TABLE blobs (id bigserial PRIMARY KEY, body json);
      CREATE TABLE files (id bigserial PRIMARY KEY, tenant_id bigint NOT NULL, blob_id bigint REFERENCES blobs);
      INSERT INTO blobs (body) VALUES ('1'), ('2');
      INSERT INTO files (tenant_id, blob_id) VALUES (1, 1), (2, 1))",
          .config = "tenant: {column: tenant_id}\ntables: {blobs: {local: copy_referenced}}\n"};
}

}  // namespace

TEST_CASE("copy_referenced rows cannot change once a tenant has begun to move", "[G2][G3]") {
  const Fleet fleet(make_blobs_plan());
  const std::string update = "UPDATE blobs SET body = '0' WHERE id = 1";
  fleet.ok({"install"});
  CHECK(try_write(fleet["main"], update) == "");

  Client earlier = fleet["main"].app();
  earlier.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM blobs");
  Process move = fleet.freeze_at("backfill-chunk", {"move", "1", "--to", "s1"});
  CHECK(earlier.sqlstate(update) == "RS004");
  earlier.run("ROLLBACK");
  move.thaw();
  REQUIRE(move.wait().code == 0);

  for (const std::string shard : {"main", "s1"}) {
    CAPTURE(shard);
    const Database& database = fleet[shard];
    CHECK(try_write(database, update) == "RS004");
    CHECK(try_write(database,
                    "INSERT INTO blobs VALUES (1, '0') ON CONFLICT (id) DO UPDATE SET body = "
                    "excluded.body") == "RS004");
    CHECK(try_write(database,
                    "INSERT INTO blobs VALUES (1, '1') ON CONFLICT (id) DO UPDATE SET body = "
                    "excluded.body") == "");
    const std::string id =
        database.app().value("INSERT INTO blobs (body) VALUES ('3') RETURNING id");
    CHECK(try_write(database, "DELETE FROM blobs WHERE id = " + id) == "RS004");
  }
  CHECK(try_write(fleet["s1"], "TRUNCATE blobs CASCADE") == "RS004");
}

TEST_CASE("install asks before it makes a table immutable whose rows have been updated") {
  Fleet fleet(make_blobs_plan());
  fleet["main"].run("UPDATE blobs SET body = body");
  REQUIRE(
      wait_until([&] { return fleet["main"].count("pg_stat_user_tables", "n_tup_upd > 0") > 0; }));
  fleet.expect_error(1, "immutable-rows", {"install"});
  fleet.configure(make_blobs_plan().config + "accept: {immutable: [blobs]}");
  fleet.ok({"install"});
}

TEST_CASE("a foreign key whose action would change an immutable row is refused") {
  const Fleet fleet({.schema = R"(
      CREATE TABLE users (id int PRIMARY KEY);
      CREATE TABLE blobs (id int PRIMARY KEY, uploader_id int REFERENCES users ON DELETE SET NULL);
      CREATE TABLE files (tenant_id int PRIMARY KEY, blob_id int REFERENCES blobs))",
                     .config = "tenant: {column: tenant_id}\ntables: {users: reference, blobs: "
                               "{local: copy_referenced}}"});
  fleet.expect_error(1, "immutable-rows.referential-action", {"check"});
}

}  // namespace pgreshard::test
