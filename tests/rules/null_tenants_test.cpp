#include "tests/rules/saas.hpp"

namespace pgreshard::test {

TEST_CASE("rows with a NULL tenant need the nulls key", "[G7]") {
  Fleet fleet({.schema = R"(
      CREATE TABLE roles (id bigserial PRIMARY KEY, tenant_id bigint);
      INSERT INTO roles (tenant_id) SELECT 1 + n % 2 FROM generate_series(1, 20000) n)"});
  fleet.ok({"install"});
  fleet["main"].run("INSERT INTO roles (tenant_id) VALUES (NULL)");
  fleet.expect_error(1, "null-tenants.undecided", {"check"});
  fleet.expect_error(1, "null-tenants.undecided", {"move", "1", "--to", "s1"});

  fleet.configure(
      "tenant: {column: tenant_id}\ntables: {roles: {column: tenant_id, nulls: local}}");
  fleet.ok({"install"});
  fleet.ok({"move", "1", "--to", "s1"});
  CHECK(fleet["s1"].count("roles", "tenant_id IS NULL") == 0);
  fleet["s1"].app().run("INSERT INTO roles (tenant_id) VALUES (NULL)");
  CHECK(run_fleet_query(fleet, "SELECT count(*) FROM roles WHERE tenant_id IS NULL") == "2\n");
}

TEST_CASE("a tenant that references a nulls: local row cannot move", "[G7]") {
  const Fleet fleet(make_saas_plan({.roles = "{column: account_id, nulls: local}"},
                                   "DELETE FROM grants WHERE role_id < 4"));
  fleet.ok({"install"});
  fleet["main"].run("INSERT INTO grants (account_id, role_id) VALUES (1, 1)");
  fleet.expect_error(1, "null-tenants.local-target", {"check"});
  fleet.expect_error(1, "null-tenants.local-target", {"move", "1", "--to", "s1"});
  fleet.ok({"move", "2", "--to", "s1"});
  CHECK(fleet["s1"].count("roles", "account_id IS NULL") == 0);
}

TEST_CASE("a reference row must not reference a row that some shards lack", "[G7]") {
  const Fleet fleet(make_saas_plan({.users = "{local: copy_referenced}"}, R"(
      ALTER TABLE roles ADD author bigint REFERENCES users;
      UPDATE roles SET author = 1 WHERE account_id = 1)"));
  fleet.ok({"check"});
  fleet["main"].run("UPDATE roles SET author = 1 WHERE account_id IS NULL");
  fleet.expect_error(1, "null-tenants.unshared-target", {"check"});
}

TEST_CASE("query, verify and cleanup count a reference row with no tenant once", "[G7]") {
  const Fleet fleet(make_saas_plan());
  const std::string grants_by_role =
      "SELECT r.name, count(*) FROM grants g JOIN roles r ON r.id = g.role_id GROUP BY 1 ORDER BY "
      "1";
  const auto require_same_answers = [&] {
    CHECK(run_fleet_query(fleet, "SELECT count(*) FROM roles") == "5\n");
    CHECK(run_fleet_query(fleet, "SELECT count(*) FROM permissions") == "5\n");
    CHECK(run_fleet_query(
              fleet, "SELECT count(*) FROM roles WHERE account_id = 1 OR account_id IS NULL") ==
          "4\n");
    CHECK(run_fleet_query(fleet,
                          "SELECT count(*) FROM permissions p JOIN roles r ON r.id = p.role_id") ==
          "5\n");
    CHECK(run_fleet_query(fleet,
                          "SELECT count(*) FROM roles r LEFT JOIN grants g ON r.id = g.role_id") ==
          "6\n");
    CHECK(run_fleet_query(fleet, grants_by_role) == "admin,1\nown,2\nviewer,2\n");
    fleet.ok({"verify"});
  };
  fleet.ok({"install"});
  fleet.ok({"move", "1", "--to", "s1"});
  require_same_answers();
  CHECK(fleet.json({"query", "--explain", grants_by_role}).at("way") == "two steps");
  fleet.ok({"cleanup", "--now"});
  require_same_answers();
  fleet.ok({"move", "1", "--to", "main"});
  fleet.ok({"cleanup", "--now"});
  require_same_answers();
  require_same_rows(fleet["main"], fleet["s1"], {"roles"}, "account_id IS NULL");
  require_same_rows(fleet["main"], fleet["s1"], {"permissions"}, "role_id < 4");
}

TEST_CASE("query does not join to a stale copy of a reference row", "[G7]") {
  const Fleet fleet(make_saas_plan());
  fleet.ok({"install"});
  fleet.ok({"move", "1", "--to", "s1"});
  fleet["main"].run("UPDATE roles SET name = 'root' WHERE id = 1");
  CHECK(run_fleet_query(
            fleet,
            "SELECT min(r.name) FROM grants g JOIN roles r ON r.id = g.role_id WHERE r.id = 1") ==
        "root\n");
}

}  // namespace pgreshard::test
