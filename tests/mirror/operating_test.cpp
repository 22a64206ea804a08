#include "tests/mirror/scenario.hpp"

namespace pgreshard::test {

TEST_CASE("a mirror is refused, tried, verified, repaired, stopped and started again") {
  const MirroredLedger fleet;
  fleet.ok({"move", "3", "--to", "s1"});
  CHECK(fleet.expect_problem(2, "usage", {"mirror"}).output_contains("--to URL"));
  CHECK(
      fleet.expect(1, {"mirror", "--to", fleet["s1"].url()}).has_problem("mirror.wrong-database"));
  const std::string before = dump(fleet["main"]) + dump(fleet.mirror);
  CHECK(fleet.json(fleet.command({"--dry-run"})).dump().contains("labels_pkey"));
  CHECK(dump(fleet["main"]) + dump(fleet.mirror) == before);

  const std::string with_password = fleet.mirror.url() + "?password=hunter2";
  CHECK_FALSE(fleet.expect(2, {"mirror", "--to", with_password}).output_contains("hunter2"));
  CHECK_FALSE(fleet.expect(2, {"mirror", with_password, "--json"}).output_contains("hunter2"));
  CHECK_FALSE(fleet.expect(2, {with_password}).output_contains("hunter2"));
  CHECK_FALSE(dump(fleet["main"]).contains("hunter2"));

  const auto first = fleet.json({"mirror", "--to", fleet.mirror.url(), "--once"});
  CHECK(first.at("mirror").at("feeds").size() == 2);
  fleet.require_mirrored("tenant_id = 3");
  const Database other;
  CHECK(fleet.expect_problem(1, "mirror.wrong-database", {"mirror", "--to", other.url()})
            .output_contains("mirror --stop"));
  CHECK(fleet.expect(1, {"status", "--check"}).has_problem("unread-slot"));
  CHECK(fleet.expect_problem(1, "mirror", {"uninstall", "--drop-fences"})
            .output_contains("mirror --stop"));

  fleet.mirror.run(
      "UPDATE drafts SET account = 99 WHERE tenant_id = 3 AND account = 1;"
      "INSERT INTO labels VALUES ('of no known tenant', 77)");
  const Outcome verdict = fleet.expect(1, {"verify", "--json"});
  CHECK(verdict.json().at("differences").size() == 2);
  CHECK_FALSE(verdict.has_problem("slots.orphaned"));
  fleet.ok({"mirror", "--repair"});
  fleet.require_mirrored("tenant_id = 3");

  fleet.ok({"mirror", "--stop", "--dry-run"});
  CHECK(fleet.find_leaked_objects() != "");
  fleet.kill_at("step-taken", {"mirror", "--stop"});
  fleet.ok({"mirror", "--stop"});
  CHECK(fleet.find_leaked_objects() == "");
  CHECK(fleet.json({"status"}).at("mirror").is_null());

  fleet.ok({"rollback", "3"});
  fleet["main"].app().run("DELETE FROM drafts WHERE account = 2");
  fleet.ok(fleet.command({"--once"}));
  fleet.require_mirrored("false");
  fleet.ok({"cleanup", "--now"});
  fleet.ok({"uninstall", "--shard", "s1", "--drop-fences"});
  CHECK(fleet["s1"].list_slots_and_publications().empty());
}

TEST_CASE("a mirror that lacks a migration says so, keeps its slot small, and heals") {
  MirroredLedger fleet;
  Process mirror = fleet.start(fleet.command());
  fleet.wait_for_mirror();
  const std::string migration = "ALTER TABLE drafts ADD title text";
  fleet["main"].run(migration + "; UPDATE drafts SET title = 'new'");
  fleet["s1"].run(migration);
  REQUIRE(wait_until(
      [&] { return fleet.run({"status", "--check"}).has_problem("schema-differences.mirror"); }));
  CHECK(mirror.interrupt().output_contains("pgreshard mirror --stop"));

  fleet.set_move_keys("max_retained_wal: 1MB");
  const auto slots = [&] {
    return fleet["main"].count("pg_replication_slots",
                               "database = current_database() AND NOT temporary");
  };
  REQUIRE(slots() == 1);
  fleet["main"].admin().run("SELECT pg_logical_emit_message(true, 'load', repeat('x', 2000000))");
  Process held_up = fleet.start({"mirror"});
  REQUIRE(wait_until([&] { return slots() == 0; }));
  held_up.kill();

  fleet.set_move_keys("");
  Process healing = fleet.start({"mirror"});
  fleet.mirror.run(migration);
  fleet.wait_for_mirror();
  fleet.require_mirrored("false");
  fleet.ok({"status", "--check"});
}

}  // namespace pgreshard::test
