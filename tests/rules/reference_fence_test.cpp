#include <libpq-fe.h>

#include "tests/rules/saas.hpp"

namespace pgreshard::test {
namespace {

// The shard that the RS001 of `sql` names; otherwise its SQLSTATE, or "" if it succeeds.
std::string get_redirect(const Database& shard, const std::string& sql) {
  try {
    shard.app().run("BEGIN; " + sql + "; ROLLBACK");
    return "";
  } catch (const SqlFailure& failure) {
    return failure.state == "RS001"
               ? nlohmann::json::parse(failure.detail).at("shard").get<std::string>()
               : failure.state;
  }
}

std::string get_copy_sqlstate(const Database& shard, const std::string& table,
                              const std::string& lines) {
  const Client client = shard.app();
  PQclear(PQexec(client.handle(), ("COPY " + table + " FROM STDIN").c_str()));
  PQputCopyData(client.handle(), lines.data(), static_cast<int>(lines.size()));
  PQputCopyEnd(client.handle(), nullptr);
  const std::unique_ptr<PGresult, void (*)(PGresult*)> result(PQgetResult(client.handle()),
                                                              PQclear);
  const char* state = PQresultErrorField(result.get(), PG_DIAG_SQLSTATE);
  return state == nullptr ? "" : state;
}

}  // namespace

TEST_CASE("a write to a reference table is redirected before any constraint", "[G2][G8]") {
  const Fleet fleet({.schema = R"(
      CREATE TABLE icons (id int PRIMARY KEY, name text) PARTITION BY RANGE (id);
      CREATE TABLE early_icons PARTITION OF icons FOR VALUES FROM (0) TO (100);
      CREATE TABLE items (id bigserial PRIMARY KEY, tenant_id bigint NOT NULL, icon_id int REFERENCES icons);
      INSERT INTO icons VALUES (1, 'used');
      INSERT INTO items (tenant_id, icon_id) VALUES (1, 1), (2, 1))",
                     .config = "tenant: {column: tenant_id}\ntables: {icons: reference}"});
  fleet.ok({"install"});
  fleet.ok({"move", "1", "--to", "s1"});
  for (const char* write : {
           "INSERT INTO icons VALUES (1, 'duplicate')",
           "INSERT INTO icons VALUES (1, 'skipped') ON CONFLICT DO NOTHING",
           "INSERT INTO icons VALUES (500, 'no partition')",
           "UPDATE icons SET name = 'changed'",
           "UPDATE icons SET name = 'no match' WHERE id = 2",
           "DELETE FROM icons WHERE id = 1",
           "DELETE FROM icons WHERE id = 2",
           "MERGE INTO icons USING (SELECT 2) s(n) ON id = n WHEN MATCHED THEN DELETE",
           "INSERT INTO early_icons VALUES (1, 'duplicate')",
           "UPDATE early_icons SET name = 'no match' WHERE id = 2",
           "TRUNCATE early_icons CASCADE",
       }) {
    CAPTURE(write);
    CHECK(get_redirect(fleet["s1"], write) == "main");
  }
  CHECK(get_copy_sqlstate(fleet["s1"], "icons", "1\tduplicate\n") == "RS001");
  CHECK(get_redirect(fleet["main"], "INSERT INTO icons VALUES (2, 'new')") == "");

  fleet["s1"].run(R"(
      CREATE FUNCTION delete_icon() RETURNS trigger LANGUAGE plpgsql AS
        'BEGIN DELETE FROM icons WHERE id = NEW.id; RETURN NULL; END';
      CREATE TRIGGER delete_icon AFTER UPDATE ON items FOR EACH ROW EXECUTE FUNCTION delete_icon())");
  CHECK(get_redirect(fleet["s1"], "UPDATE items SET id = 50") == "");
  CHECK(get_redirect(fleet["s1"], "UPDATE items SET id = 1") == "main");
}

TEST_CASE("rows with no tenant are written on home only under nulls: reference", "[G7]") {
  const Fleet fleet(make_saas_plan({.more_tables = "tags: {via: [roles, memberships]},"}, R"(
      CREATE TABLE tags (id bigserial PRIMARY KEY, role_id bigint REFERENCES roles,
                         membership_id bigint REFERENCES memberships ON DELETE CASCADE);
      INSERT INTO tags (role_id, membership_id) VALUES (1, 1);
      CREATE FUNCTION set_account() RETURNS trigger LANGUAGE plpgsql AS
        'BEGIN NEW.account_id := 1; RETURN NEW; END';
      CREATE TRIGGER set_account BEFORE INSERT ON roles FOR EACH ROW WHEN (NEW.name = 'implicit')
        EXECUTE FUNCTION set_account())"));
  fleet.ok({"install"});
  fleet.ok({"move", "1", "--to", "s1"});
  const Database& shard = fleet["s1"];
  REQUIRE(shard.count("permissions", "role_id = 1") == 1);
  for (const char* write : {
           "INSERT INTO roles VALUES (50, NULL, 'new')",
           "INSERT INTO roles VALUES (1, NULL, 'duplicate')",
           "INSERT INTO roles VALUES (1, NULL, 'skipped') ON CONFLICT DO NOTHING",
           "INSERT INTO roles VALUES (1, 1, '') ON CONFLICT (id) DO UPDATE SET name = 'upsert'",
           "UPDATE roles SET id = 2 WHERE id = 1",
           "UPDATE roles SET account_id = 1 WHERE id = 1",
           "UPDATE roles SET account_id = NULL WHERE id = 4",
           "DELETE FROM roles WHERE id = 1",
           "MERGE INTO roles USING (SELECT 1) s(n) ON id = n WHEN MATCHED THEN DELETE",
           "INSERT INTO permissions VALUES (1, 1, 'duplicate')",
           "UPDATE permissions SET role_id = 4 WHERE role_id = 1",
           "UPDATE permissions SET role_id = 1 WHERE role_id = 4",
           "DELETE FROM permissions WHERE role_id = 1",
           "INSERT INTO tags (role_id) VALUES (1)",
           "UPDATE tags SET membership_id = NULL",
           "TRUNCATE permissions",
       }) {
    CAPTURE(write);
    CHECK(get_redirect(shard, write) == "main");
  }
  CHECK(get_copy_sqlstate(shard, "roles", "1\t\\N\tduplicate\n") == "RS001");
  for (const char* write : {
           "INSERT INTO roles (name) VALUES ('implicit')",
           "INSERT INTO tags (role_id, membership_id) VALUES (1, 2)",
           "DELETE FROM memberships WHERE id = 1",
           "DELETE FROM grants; DELETE FROM roles WHERE id = 4",
       }) {
    CAPTURE(write);
    CHECK(get_redirect(shard, write) == "");
  }
  CHECK(
      get_redirect(
          fleet["main"],
          "UPDATE roles SET name = 'x' WHERE id = 1; DELETE FROM permissions WHERE role_id = 1") ==
      "");

  // A BEFORE trigger that returned NULL would skip these writes with no error.
  shard.run("ALTER TABLE permissions RENAME role_id TO role");
  CHECK(get_redirect(shard, "DELETE FROM permissions WHERE role = 1") == "main");
  CHECK(shard.app().column(
            "UPDATE permissions SET action = 'write' WHERE role = 4 RETURNING action") ==
        Row{"write"});
  CHECK(shard.app().column("DELETE FROM permissions WHERE role = 4 RETURNING action") ==
        Row{"write"});
}

TEST_CASE("the fences of shared rows cover partitions, and those attached later", "[G7]") {
  const Fleet fleet({.schema = R"(
      CREATE TABLE themes (id bigserial PRIMARY KEY, tenant_id bigint) PARTITION BY RANGE (id);
      CREATE TABLE early_themes PARTITION OF themes FOR VALUES FROM (0) TO (1000);
      CREATE TABLE blobs (id bigserial PRIMARY KEY, body text) PARTITION BY RANGE (id);
      CREATE TABLE early_blobs PARTITION OF blobs FOR VALUES FROM (0) TO (1000);
      INSERT INTO themes (tenant_id) VALUES (NULL), (1), (2))",
                     .config =
                         "tenant: {column: tenant_id}\ntables: {blobs: {local: copy_referenced}, "
                         "themes: {column: tenant_id, nulls: reference}}"});
  fleet.ok({"install"});
  fleet.ok({"move", "1", "--to", "s1"});
  const Database& shard = fleet["s1"];
  REQUIRE(shard.count("themes", "tenant_id IS NULL") == 1);
  shard.run(R"(
      CREATE TABLE late_themes PARTITION OF themes DEFAULT;
      CREATE TABLE late_blobs PARTITION OF blobs DEFAULT;
      INSERT INTO blobs VALUES (1, ''), (1001, ''))");
  CHECK(get_redirect(shard, "INSERT INTO early_themes VALUES (1, NULL)") == "main");
  CHECK(get_redirect(shard, "INSERT INTO late_themes VALUES (1001, NULL)") == "main");
  CHECK(get_redirect(shard, "TRUNCATE early_themes") == "main");
  CHECK(get_redirect(shard, "UPDATE blobs SET body = body") == "");
  CHECK(get_redirect(shard, "UPDATE late_blobs SET body = 'changed'") == "RS004");
  CHECK(get_redirect(shard, "UPDATE blobs SET id = 2000 WHERE id = 1") == "RS004");
  CHECK(get_redirect(shard, "TRUNCATE early_blobs") == "RS004");
}

TEST_CASE("check names a disabled reference-row fence, and uninstall removes every fence") {
  const Fleet fleet(make_saas_plan({.users = "{local: copy_referenced}"}));
  fleet.ok({"install"});
  fleet["s1"].run("ALTER TABLE roles DISABLE TRIGGER zz_pgreshard_delete");
  fleet.expect_error(1, "fences", {"check"});
  fleet.ok({"install"});
  fleet.ok({"check"});
  fleet.ok({"uninstall"});
  CHECK(fleet["s1"].count("pg_trigger", "NOT tgisinternal") == 0);
}

}  // namespace pgreshard::test
