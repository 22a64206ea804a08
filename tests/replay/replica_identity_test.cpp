#include "tests/support/harness.hpp"

namespace pgreshard::test {
namespace {

constexpr const char* identity_schema = R"(
  CREATE TABLE tokens (tenant_id int NOT NULL, id int NOT NULL, uses int NOT NULL DEFAULT 0);
  CREATE UNIQUE INDEX old_key ON tokens (tenant_id, id);
  CREATE TABLE events (tenant_id int, id int, uses int NOT NULL DEFAULT 0, PRIMARY KEY (tenant_id, id))
    PARTITION BY RANGE (id);
  CREATE TABLE events_1 PARTITION OF events FOR VALUES FROM (0) TO (100);
  INSERT INTO tokens SELECT t, n FROM generate_series(1, 3) t, generate_series(1, 5) n;
  INSERT INTO events SELECT tenant_id, id FROM tokens;
)";

constexpr const char* replace_identity_index =
    "CREATE UNIQUE INDEX new_key ON tokens (tenant_id, id); DROP INDEX old_key";

struct IdentityFleet : InstalledFleet {
  IdentityFleet() : InstalledFleet({.schema = identity_schema}) {}

  void wait_for_publication(const std::string& shard) const {
    REQUIRE(wait_until([&] { return (*this)[shard].count("pg_publication", "pubupdate") > 0; }));
  }

  // Updates every row once, as soon as the server accepts that.
  void wait_for_update(const std::string& shard, const std::string& table) const {
    Client application = (*this)[shard].app();
    const std::string update = fmt::format("UPDATE {} SET uses = uses + 1", table);
    REQUIRE(wait_until([&] { return application.sqlstate(update).empty(); }));
  }
};

}  // namespace

TEST_CASE("a worker keeps updates working when the identity index is replaced in a hold", "[F11]") {
  const IdentityFleet fleet;
  fleet.ok({"move", "1", "2", "--to", "s1"});
  fleet["s1"].app().run("UPDATE tokens SET uses = 1");
  const Process worker = fleet.start({"worker"});
  REQUIRE(wait_until([&] { return fleet["main"].count("tokens", "uses = 1") == 10; }));

  fleet["s1"].run(replace_identity_index);
  fleet.wait_for_update("s1", "tokens");
  fleet["main"].run(replace_identity_index);

  REQUIRE(wait_until([&] { return fleet["main"].count("tokens", "uses = 2") == 10; }));
  fleet["s1"].app().run("UPDATE tokens SET uses = 3");
  fleet.ok({"rollback", "1"});
  CHECK(fleet["main"].count("tokens", "tenant_id = 1 AND uses = 3") == 5);
}

TEST_CASE("a paused move keeps updates working on a table that loses its identity", "[F11]") {
  const auto [table_name, removal, restoration] =
      GENERATE(table<std::string, std::string, std::string>({
          {"tokens", "DROP INDEX CONCURRENTLY old_key",
           "CREATE UNIQUE INDEX old_key ON tokens (tenant_id, id)"},
          {"events", "ALTER TABLE events DROP CONSTRAINT events_pkey",
           "ALTER TABLE events ADD PRIMARY KEY (tenant_id, id)"},
          {"events",
           "CREATE TABLE events_2 PARTITION OF events FOR VALUES FROM (100) TO (200);"
           "ALTER TABLE events_2 REPLICA IDENTITY NOTHING; INSERT INTO events VALUES (2, 100)",
           "DROP TABLE events_2"},
      }));
  CAPTURE(removal);
  const IdentityFleet fleet;
  fleet.ok({"move", "1", "--to", "s1", "--until", "verify"});
  fleet.ok({"throttle", "--pause"});
  Process move = fleet.start({"move", "1", "--to", "s1"});
  REQUIRE(wait_until([&] { return fleet.run({"status"}).output_contains("paused"); }));

  fleet["main"].run(removal);
  fleet.wait_for_update("main", table_name);
  move.interrupt();
  fleet["main"].run(restoration);

  fleet.ok({"throttle", "--continue"});
  fleet.ok({"move", "1", "--to", "s1"});
  CHECK(fleet["s1"].count(table_name, "uses = 1") == 5);
}

TEST_CASE("a stream whose publication was suspended while its slot was created is replaced",
          "[F11]") {
  const IdentityFleet fleet;
  const Database blocked(fleet["main"].server());
  Client open_transaction = blocked.owner();
  open_transaction.run("BEGIN; SELECT pg_current_xact_id()");
  Process move = fleet.start({"move", "1", "--to", "s1", "--until", "verify"});
  fleet.wait_for_publication("main");

  // The catalog ends up as it was, and a lock on the table must not delay the remedy.
  fleet["main"].run("ALTER TABLE events_1 REPLICA IDENTITY NOTHING");
  Client index_build = fleet["main"].owner();
  index_build.run("BEGIN; LOCK events IN SHARE UPDATE EXCLUSIVE MODE");
  fleet.wait_for_update("main", "events");
  index_build.run("ALTER TABLE events_1 REPLICA IDENTITY DEFAULT; COMMIT");
  open_transaction.run("COMMIT");
  REQUIRE(move.wait().code == 0);

  fleet.wait_for_update("main", "events");
  fleet.ok({"cutover", "1"});
  CHECK(fleet["s1"].count("events", "uses = 2") == 5);
}

TEST_CASE("the mirror keeps updates working when the identity index is replaced", "[F11]") {
  const IdentityFleet fleet;
  const Database mirror(Server::shared(2));
  fleet.ok({"mirror", "--to", mirror.url(), "--once"});
  const Process follower = fleet.start({"mirror", "--to", mirror.url()});
  fleet.wait_for_update("main", "tokens");
  REQUIRE(wait_until([&] { return mirror.count("tokens", "uses = 1") == 15; }));

  fleet["main"].run(replace_identity_index);
  fleet.wait_for_update("main", "tokens");
  CHECK(wait_until([&] { return mirror.count("tokens", "uses = 2") == 15; }));
}

}  // namespace pgreshard::test
