#include "tests/move/scenario.hpp"

namespace pgreshard::test {
namespace {

std::int64_t list_installed_objects(const Database& shard) {
  return shard.count("pg_namespace", "nspname = 'pgreshard'") +
         shard.count("pg_trigger", "tgname LIKE 'pgreshard%'");
}

}  // namespace

TEST_CASE("uninstall removes all but the sequence spacing, even if it is killed on the way") {
  const InstalledLedger fleet;
  const std::string before = dump(fleet["main"]);
  CHECK(
      fleet.ok({"uninstall", "--dry-run"}).output_contains("remove the fence from public.entries"));
  CHECK(dump(fleet["main"]) == before);

  fleet.kill_at("step-taken", {"uninstall"}, 5);
  fleet.ok({"uninstall"});
  CHECK(list_installed_objects(fleet["main"]) + list_installed_objects(fleet["s1"]) == 0);
  CHECK(fleet.try_write("main").empty());
  CHECK(fleet["s1"].number("SELECT nextval('entries_id_seq')") % 32 == 1);
  fleet.ok({"uninstall"});
}

TEST_CASE("uninstall does not take the application's own objects with it") {
  const InstalledLedger fleet;
  fleet["s1"].run("CREATE POLICY ours ON drafts USING (pgreshard.owns(tenant_id::text))");
  CHECK(fleet.expect_problem(1, "dependents", {"uninstall"}).output_contains("policy ours"));
  CHECK(fleet.try_write("s1") == "RS001");
}

TEST_CASE("uninstall refuses during a hold, and afterwards needs the operator's word") {
  const InstalledLedger fleet;
  fleet.ok(move_first());
  CHECK(fleet.expect_problem(1, "moves", {"uninstall", "--drop-fences"}).output_contains("hold"));
  fleet.ok({"cleanup", "--now"});
  CHECK(fleet.expect_problem(1, "fences", {"uninstall"}).output_contains("--drop-fences"));
  CHECK(fleet.expect_problem(1, "tenants", {"uninstall", "--shard", "s1", "--drop-fences"})
            .output_contains("tenant 1"));
  CHECK(fleet.try_write("main") == "RS001");

  fleet.ok({"uninstall", "--drop-fences"});
  CHECK(list_installed_objects(fleet["main"]) + list_installed_objects(fleet["s1"]) == 0);
}

TEST_CASE("no shard redirects a client to one that was uninstalled") {
  InstalledLedger fleet;
  fleet.add_shard({"s2"});
  fleet.ok({"install"});
  for (const char* destination : {"s2", "s1"}) {
    fleet.ok({"move", "1", "--to", destination});
    fleet.ok({"cleanup", "--now"});
  }
  fleet.ok({"uninstall", "--shard", "s2", "--drop-fences"});
  CHECK(fleet["main"].value("SELECT owner FROM pgreshard.guards WHERE tenant = '1'") == "s1");
  CHECK(fleet.try_write("main") == "RS001");
}

TEST_CASE("a shard that is uninstalled alone keeps its sequence offset to itself") {
  InstalledLedger fleet;
  fleet.expect(1, {"uninstall", "--shard", "main"});
  fleet.ok({"uninstall", "--shard", "s1"});
  CHECK(list_installed_objects(fleet["s1"]) == 0);
  CHECK(fleet.owner() == "main");

  fleet.add_shard({"s2"});
  fleet.ok({"install"});
  CHECK(fleet["s2"].number("SELECT nextval('entries_id_seq')") % 32 == 2);
}

}  // namespace pgreshard::test
