#include "tests/move/scenario.hpp"

// Commands that name only some of a move's tenants, and failures of only some.
namespace pgreshard::test {
namespace {

const std::string quoting_posts = R"(
  CREATE TABLE posts (id serial PRIMARY KEY, tenant_id int NOT NULL, quotes int REFERENCES posts);
  INSERT INTO posts VALUES (11, 1, NULL), (12, 2, NULL), (13, 3, NULL))";

}  // namespace

TEST_CASE("an old copy that is referenced raises an alarm, and blocks no other cleanup", "[A5]") {
  const Fleet fleet({.schema = quoting_posts});
  fleet.ok({"install"});
  fleet.ok({"move", "1", "2", "--to", "s1"});
  fleet["main"].run("UPDATE posts SET quotes = 11 WHERE id = 13");

  fleet.expect(1, {"cleanup", "--now"});

  CHECK(fleet["main"].admin().column("SELECT id FROM posts ORDER BY id") ==
        std::vector<std::string>{"11", "13"});
  fleet.expect(1, {"status", "--check"});

  fleet["main"].run("UPDATE posts SET quotes = NULL WHERE id = 13");
  fleet.ok({"cleanup", "--now"});
  CHECK(fleet["main"].count("posts") == 1);
  fleet.ok({"status", "--check"});
}

TEST_CASE("a cleanup that a fenced table with no rule blocks raises an alarm") {
  const InstalledLedger fleet;
  fleet.ok(move_first());
  fleet["main"].run("ALTER TABLE drafts RENAME tenant_id TO unclassified");

  fleet.expect(1, {"cleanup", "--now"});

  fleet.expect(1, {"status", "--check"});
  fleet["main"].run("ALTER TABLE drafts RENAME unclassified TO tenant_id");
  fleet.ok({"cleanup", "--now"});
  fleet.ok({"status", "--check"});
}

TEST_CASE("the reads of a tenant whose cutover is refused return to the source") {
  // The hook outlasts the interval at which flipped reads are renewed, a tenth of max_lag.
  const Fleet fleet({.schema = quoting_posts,
                     .config = "tenant: {column: tenant_id}\nmove: {read_soak: 1ms, max_lag: 10s}\n"
                               "hooks: {before_cutover: [sh, -c, 'sleep 1.1; exit 1']}"});
  fleet.ok({"install"});

  fleet.expect_error(1, "hook", move_first());

  CHECK(fleet.json({"route", "1"}).at("read") == "main");
}

TEST_CASE("flip routes a tenant's reads while another tenant of its move is flipped") {
  const InstalledLedger fleet("max_lag: 10m");
  fleet.ok({"move", "1", "2", "--to", "s1", "--until", "verify"});
  fleet.ok({"flip", "1"});

  fleet.ok({"flip", "2"});

  CHECK(fleet.json({"route", "2"}).at("read") == "s1");
}

TEST_CASE("flip --back returns the reads of all tenants that share a cutover", "[A5]") {
  const Fleet fleet({.schema = quoting_posts + "; UPDATE posts SET quotes = 11 WHERE id = 12",
                     .config = "tenant: {column: tenant_id}\nmove: {max_lag: 10m}"});
  fleet.ok({"install"});
  fleet.ok({"move", "1", "2", "--to", "s1", "--until", "flip"});
  REQUIRE(fleet.json({"route", "2"}).at("read") == "s1");

  fleet.ok({"flip", "1", "--back"});

  CHECK(fleet.json({"route", "1"}).at("read") == "main");
  CHECK(fleet.json({"route", "2"}).at("read") == "main");
}

}  // namespace pgreshard::test
