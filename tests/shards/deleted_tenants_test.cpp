#include "tests/support/harness.hpp"
#include "tests/support/pgbouncer.hpp"

namespace pgreshard::test {
namespace {

constexpr const char* kAccountsSchema = R"(
CREATE TABLE accounts (id int PRIMARY KEY);
CREATE TABLE files (tenant_id int, id int, PRIMARY KEY (tenant_id, id));
INSERT INTO accounts SELECT generate_series(1, 4);
INSERT INTO files SELECT id, 1 FROM accounts;
)";

FleetPlan make_accounts_plan() {
  return {.schema = kAccountsSchema, .config = "tenant: {table: accounts, column: tenant_id}\n"};
}

void delete_tenant(const Database& shard, int tenant) {
  shard.app().run(fmt::format(
      "DELETE FROM files WHERE tenant_id = {0}; DELETE FROM accounts WHERE id = {0}", tenant));
}

std::string list_routes(const Fleet& fleet) {
  return fleet["main"].value(
      "SELECT string_agg(tenant || ':' || write_shard, ' ' ORDER BY tenant) FROM pgreshard.routes");
}

void age_empty_routes(const Fleet& fleet) {
  fleet["main"].run(
      "UPDATE pgreshard.tenant_routes SET empty_since = empty_since - interval '25 hours'");
}

}  // namespace

TEST_CASE("a deleted tenant is not planned, and its old copy and route go after the hold",
          "[I12]") {
  const InstalledFleet fleet(make_accounts_plan());
  fleet.ok({"move", "1", "2", "--to", "s1"});
  delete_tenant(fleet["s1"], 1);

  const nlohmann::json plan = fleet.json({"plan", "--drain", "s1"});
  INFO(plan);
  REQUIRE(plan["moves"].size() == 1);
  CHECK(plan["moves"][0]["tenants"] == nlohmann::json{"2"});

  fleet.ok({"cleanup"});
  age_empty_routes(fleet);
  CHECK(fleet.ok({"cleanup"}).has_event("deleted-tenant.copy"));
  CHECK(fleet["main"].count("files", "tenant_id = 1") == 1);
  CHECK(list_routes(fleet) == "1:s1 2:s1 3:main 4:main");

  fleet.ok({"cleanup", "1", "2", "--now"});
  CHECK(fleet["main"].count("files", "tenant_id = 1") == 0);
  CHECK(list_routes(fleet) == "2:s1 3:main 4:main");
  fleet.ok({"verify"});

  // The id can be used again, on home only.
  CHECK(fleet["s1"].app().sqlstate("INSERT INTO accounts VALUES (1)") == "RS001");
  fleet["main"].app().run("INSERT INTO accounts VALUES (1)");
  fleet.ok({"move", "1", "--to", "s1"});
  CHECK(fleet["s1"].count("accounts", "id = 1") == 1);
}

TEST_CASE("a worker removes only the routes that have had no row for a day", "[I12]") {
  const InstalledFleet fleet(make_accounts_plan());
  for (const char* tenant : {"5", "6", "7"}) fleet.ok({"place", tenant, "--to", "s1"});
  delete_tenant(fleet["main"], 3);
  fleet["main"].app().run("DELETE FROM accounts WHERE id = 4");  // its files remain
  CHECK(fleet.ok({"cleanup", "--now"}).has_event("deleted-tenant.pending"));
  age_empty_routes(fleet);
  fleet["s1"].app().run("INSERT INTO accounts VALUES (6)");
  fleet.ok({"place", "8", "--to", "s1"});
  fleet.ok({"cleanup", "--dry-run"});
  REQUIRE(list_routes(fleet) == "1:main 2:main 3:main 4:main 5:s1 6:s1 7:s1 8:s1");

  Process worker = fleet.start_worker();
  REQUIRE(wait_until([&] { return worker.has_event("deleted-tenant.removed"); }));
  CHECK(list_routes(fleet) == "1:main 2:main 4:main 6:s1 8:s1");
}

TEST_CASE("the removal of a route survives a kill, and yields to a new row", "[I12]") {
  const InstalledFleet fleet(make_accounts_plan());
  for (const char* tenant : {"5", "6", "7"}) fleet.ok({"place", tenant, "--to", "s1"});

  fleet.kill_at("cutover-closed", {"cleanup", "5", "--now"});
  fleet.ok({"cleanup", "5", "--now"});
  fleet.kill_at("cutover-routed", {"cleanup", "6", "--now"});
  fleet.ok({"cleanup", "6", "--now"});
  CHECK(fleet["s1"].count("pgreshard.guards", "tenant IN ('5', '6') AND has_copy") == 0);
  fleet["main"].app().run("INSERT INTO accounts VALUES (5), (6)");

  Process cleanup = fleet.freeze_at("armed", {"cleanup", "7", "--now"});
  fleet["s1"].app().run("INSERT INTO accounts VALUES (7)");
  cleanup.thaw();
  CHECK(cleanup.wait().code == 0);
  CHECK(list_routes(fleet) == "1:main 2:main 3:main 4:main 7:s1");
  fleet["s1"].app().run("INSERT INTO files VALUES (7, 1)");
  fleet.ok({"verify"});
}

TEST_CASE("a removal that is killed before it removes the alias is finished by any cleanup",
          "[I12]") {
  const Pooler pooler;
  InstalledFleet fleet(make_accounts_plan());
  fleet.configure(make_accounts_plan().config + "router: {pgbouncer: [" + pooler.entry() + "]}\n");
  fleet.ok({"repoint"});
  const std::size_t alias_count = pooler.console().rows("SHOW DATABASES").size();
  fleet.ok({"place", "5", "--to", "s1"});
  fleet.kill_at("routes-deleted", {"cleanup", "5", "--now"});
  REQUIRE(pooler.console().rows("SHOW DATABASES").size() > alias_count);
  fleet.ok({"cleanup"});
  CHECK(pooler.console().rows("SHOW DATABASES").size() == alias_count);
}

}  // namespace pgreshard::test
