#include <atomic>
#include <thread>

#include "tests/reference/scenario.hpp"

namespace pgreshard::test {

TEST_CASE("a user's changes on home reach every shard, during a move and after it", "[G1][G5]") {
  const MembershipFleet fleet;
  Process worker = fleet.start_streaming();
  Process move = fleet.freeze_at("backfill-chunk", {"move", "1", "--to", "s1"});
  fleet.write_on_home("UPDATE users SET password = 'during' WHERE id = 1");
  CHECK(fleet["s1"].value("SELECT password FROM users WHERE id = 1") == "during");
  move.thaw();
  REQUIRE(move.wait().code == 0);

  fleet.write_on_home("UPDATE users SET password = 'after' WHERE id IN (2, 6)");

  require_same_rows(fleet["main"], fleet["s1"], {"users"});
  require_same_rows(fleet["main"], fleet["s2"], {"users"});
  CHECK(fleet["main"].count("pg_replication_slots",
                            "temporary AND database = current_database()") == 1);
  const nlohmann::json copies = fleet.json({"status", "--check"}).at("shared_rows");
  REQUIRE(copies.size() == 2);
  CHECK(copies[0].at("streaming") == true);
  CHECK(copies[0].at("lag_seconds").is_number());
  fleet.ok({"cleanup", "1", "--now"});
  CHECK(worker.interrupt().code == 0);
  CHECK(fleet.find_leaked_objects() == "");
}

TEST_CASE("a moved tenant invites an existing user, and a new one", "[G4]") {
  const MembershipFleet fleet;
  fleet.ok({"move", "1", "--to", "s1"});
  const Process worker = fleet.start_streaming();
  Client home = fleet["main"].app();
  Client shard = fleet["s1"].app();
  shard.run("INSERT INTO memberships (tenant_id, user_id) VALUES (1, 6)");

  for (int id = 100; id < 130; ++id) {
    home.run(fmt::format("INSERT INTO users VALUES ({0}, 'user{0}', 'new')", id));
    // Another tenant's write moves home's position past the user's commit.
    home.run("UPDATE memberships SET user_id = user_id WHERE tenant_id = 2");
    REQUIRE(shard.value(fmt::format("SELECT pgreshard.wait_for_reference('{}', '1 min')",
                                    home.value("SELECT pg_current_wal_lsn()"))) == "t");
    shard.run(fmt::format("INSERT INTO memberships (tenant_id, user_id) VALUES (1, {})", id));
  }

  const std::string wait_for_future = "SELECT pgreshard.wait_for_reference('FF/0', '20 ms')";
  CHECK(shard.value(wait_for_future) == "f");
  CHECK(home.value(wait_for_future) == "t");
  CHECK(shard.sqlstate("BEGIN ISOLATION LEVEL REPEATABLE READ; " + wait_for_future) == "40001");
}

TEST_CASE("a unique value is used again, or swapped", "[G6]") {
  const MembershipFleet fleet;
  const Process worker = fleet.start_streaming();

  fleet.write_on_home(
      "DELETE FROM users WHERE id = 6; INSERT INTO users VALUES (7, 'user6', 'new')");
  fleet.write_on_home(
      "UPDATE users SET email = 'x' WHERE id = 1; UPDATE users SET email = 'user1' WHERE id = 2;"
      "UPDATE users SET email = 'user2' WHERE id = 1");

  require_same_rows(fleet["main"], fleet["s1"], {"users"});
  fleet.ok({"status", "--check"});
}

TEST_CASE("a row that one shard rejects holds up no other row or shard", "[G6]") {
  const MembershipFleet fleet;
  const Process worker = fleet.start_streaming();
  fleet["s1"].run("ALTER TABLE users ADD CONSTRAINT is_short CHECK (length(password) < 9)");
  Client locker = fleet["s1"].app();
  locker.run("BEGIN; SELECT FROM users WHERE id = 3 FOR UPDATE");

  fleet.write_on_home(
      "UPDATE users SET password = CASE id WHEN 1 THEN 'far too long' ELSE 'new' END");

  CHECK(fleet["s1"].admin().column("SELECT id FROM users WHERE password = 'old' ORDER BY 1") ==
        Row{"1", "3"});
  require_same_rows(fleet["main"], fleet["s2"], {"users"});
  fleet.wait_for_problem("shared-rows.rejected");
  locker.run("COMMIT");
  fleet["s1"].run("ALTER TABLE users DROP CONSTRAINT is_short");
  REQUIRE(wait_until([&] { return fleet["s1"].count("pgreshard.unsynchronized_rows") == 0; }));
  fleet.ok({"status", "--check"});
  require_same_rows(fleet["main"], fleet["s1"], {"users"});
}

TEST_CASE("a shard that is down holds up no other, and catches up when it returns") {
  Server server;
  const MembershipFleet fleet("", "", "", {{"main"}, {"s1"}, {"s2", "", &server}});
  const Process worker = fleet.start_streaming();
  server.crash();

  fleet["main"].app().run("UPDATE users SET password = 'new'; DELETE FROM users WHERE id = 6");
  fleet.wait_for_stream("s1");
  require_same_rows(fleet["main"], fleet["s1"], {"users"});

  server.start();
  fleet.wait_for_stream("s2");
  require_same_rows(fleet["main"], fleet["s2"], {"users"});
}

TEST_CASE("without a worker, a write of a reference row stops cutovers", "[G12]") {
  const MembershipFleet fleet;
  fleet.ok({"move", "1", "--to", "s1"});
  fleet.ok({"status", "--check"});
  fleet["main"].app().run("UPDATE users SET password = 'new'");

  fleet.expect_error(1, "shared-rows.no-worker", {"status", "--check"});
  fleet.expect_error(1, "shared-rows.no-worker", {"move", "2", "--to", "s1"});
  fleet["main"].app().run("INSERT INTO memberships (tenant_id, user_id) VALUES (2, 6)");
  fleet.ok({"rollback", "1"});

  SECTION("until one runs") {
    const Process worker = fleet.start_streaming();
    fleet.ok({"move", "2", "--to", "s1"});
  }
  SECTION("until install has synchronized every shard") {
    fleet.ok({"install"});
    fleet.ok({"move", "2", "--to", "s1"});
  }
  CHECK(fleet.list_members("s1", 2) == "2,3,6");
  require_same_rows(fleet["main"], fleet["s1"], {"users"});
}

TEST_CASE("a cutover waits for the reference row that a tenant's last write refers to", "[G12]") {
  const MembershipFleet fleet;
  const Process worker = fleet.start_streaming();
  Process move = fleet.freeze_at("cutover-prepared", {"move", "1", "--to", "s1"});
  Client blocker = fleet["s1"].admin();
  blocker.run("BEGIN; LOCK TABLE users IN SHARE MODE");
  fleet["main"].app().run(
      "INSERT INTO users VALUES (7, 'user7', 'new'); INSERT INTO memberships (tenant_id, user_id) "
      "VALUES (1, 7)");

  move.thaw();
  REQUIRE(wait_until([&] { return !move.running() || move.has_event("retry.cutover"); }));
  CHECK(fleet.json({"route", "1"}).at("write") == "main");

  blocker.run("COMMIT");
  REQUIRE(move.wait().code == 0);
  CHECK(fleet["s1"].count("memberships JOIN users u ON u.id = user_id", "u.id = 7") == 1);
}

TEST_CASE("a shard shows only whole transactions of home") {
  const MembershipFleet fleet(R"(
    CREATE TABLE budgets (id int PRIMARY KEY, amount int NOT NULL);
    CREATE TABLE reserves (id bigserial PRIMARY KEY, amount int NOT NULL);
    INSERT INTO budgets SELECT generate_series(1, 5), 100)",
                              "budgets: reference, reserves: reference");
  const Process worker = fleet.start_streaming();
  std::atomic<int> commit_count = 0;
  // Deletions take the path through a sync point, and the other changes do not.
  const auto write = [&](const std::stop_token& stop, int budget) {
    for (Client home = fleet["main"].app(); !stop.stop_requested(); ++commit_count) {
      home.run(commit_count % 5 > 0
                   ? fmt::format("UPDATE budgets SET amount = amount - 1 WHERE id = {0}; INSERT "
                                 "INTO reserves (amount) VALUES (1)",
                                 budget)
                   : fmt::format("WITH gone AS (DELETE FROM reserves WHERE id IN (SELECT id FROM "
                                 "reserves FOR UPDATE SKIP LOCKED) RETURNING amount) "
                                 "UPDATE budgets SET amount = amount + (SELECT "
                                 "coalesce(sum(amount), 0) FROM gone) WHERE id = {0}",
                                 budget));
    }
  };
  std::set<std::string> totals;
  std::set<std::string> states;
  {
    const std::jthread first(write, 1);
    const std::jthread second(write, 2);
    Client shard = fleet["s1"].app();
    REQUIRE(wait_until([&] {
      const Row row = shard
                          .rows(
                              "SELECT (SELECT sum(amount) FROM budgets) + coalesce(sum(amount), "
                              "0), max(id) FROM reserves")
                          .at(0);
      totals.insert(row.at(0));
      states.insert(row.at(1));
      return states.size() > 40;
    }));
  }
  CHECK(totals == std::set<std::string>{"500"});
  fleet.wait_for_stream("s1");
  require_same_rows(fleet["main"], fleet["s1"], {"budgets"});
}

TEST_CASE("the stream follows changes that carry no usable row") {
  const MembershipFleet fleet(R"(
    CREATE TABLE documents (id int PRIMARY KEY, body text, version int);
    ALTER TABLE documents ALTER body SET STORAGE external;
    INSERT INTO documents VALUES (1, repeat('x', 10000), 1);
    CREATE TABLE tags (name text, data json); ALTER TABLE tags REPLICA IDENTITY FULL;
    INSERT INTO tags VALUES ('a', NULL), ('a', NULL), ('b', '{}'))",
                              "documents: reference, tags: reference");
  const Process worker = fleet.start_streaming();
  const auto require_followed = [&](const std::string& sql) {
    INFO(sql);
    fleet["main"].run(sql);
    REQUIRE(wait_until([&] {
      return std::ranges::all_of(std::array{"documents", "tags"}, [&](const char* table) {
        return read_table_contents(fleet["main"], table) == read_table_contents(fleet["s1"], table);
      });
    }));
  };

  require_followed("UPDATE documents SET version = 2");
  require_followed(
      "INSERT INTO tags VALUES ('a', NULL); UPDATE tags SET name = 'c' WHERE name = 'b'");
  require_followed("TRUNCATE tags; INSERT INTO tags VALUES ('d', NULL)");
  require_followed("ALTER TABLE documents ALTER version TYPE int USING version * 10");
  // More than a stream keeps in memory.
  require_followed(
      "INSERT INTO documents SELECT n, repeat('y', 1500), 1 FROM generate_series(2, 12000) n");
  fleet["main"].run(
      "ALTER TABLE documents ADD title text; UPDATE documents SET title = 'new' WHERE id = 1");
  fleet["s1"].run("ALTER TABLE documents ADD title text");
  require_followed("UPDATE documents SET title = 'later' WHERE id = 2");
}

TEST_CASE("a worker takes the stream over from one that is killed or frozen") {
  const MembershipFleet fleet;
  Process first = fleet.start_streaming();
  Process second = fleet.start({"worker"});
  if (GENERATE(true, false)) {
    first.kill();
  } else {
    first.freeze();
  }

  fleet.write_on_home("UPDATE users SET password = 'new'");

  require_same_rows(fleet["main"], fleet["s1"], {"users"});
  second.kill();
  REQUIRE(wait_until([&] {
    return fleet["main"].count("pg_replication_slots", "database = current_database()") == 0;
  }));
  fleet.ok({"resume"});
  CHECK(fleet.find_leaked_objects() == "");
}

TEST_CASE("the mirror's users equal home's", "[G13]") {
  const MembershipFleet fleet;
  const Database mirror(Server::shared(2));
  fleet.ok({"move", "1", "--to", "s1"});
  const Process worker = fleet.start_streaming();
  const Process mirroring = fleet.start({"mirror", "--to", mirror.url()});
  REQUIRE(wait_until([&] {
    return fleet["main"].count("pgreshard.mirror_feeds", "caught_up_to IS NOT NULL") == 3;
  }));

  fleet.write_on_home("UPDATE users SET password = 'new'; DELETE FROM users WHERE id = 2");

  REQUIRE(wait_until([&] {
    return read_table_contents(mirror, "users") == read_table_contents(fleet["main"], "users") &&
           mirror.count("memberships") == 4;
  }));
  CHECK(mirror.count("memberships", "user_id = 2") == 0);
}

TEST_CASE("built-in rows and the rows that they own follow home", "[G7]") {
  const MembershipFleet fleet(
      R"(
    CREATE TABLE roles (id bigserial PRIMARY KEY, tenant_id bigint, name text NOT NULL);
    CREATE TABLE permissions (id bigserial PRIMARY KEY, role_id bigint NOT NULL REFERENCES roles ON DELETE CASCADE);
    INSERT INTO roles (tenant_id, name) VALUES (NULL, 'admin'), (NULL, 'guest'), (1, 'of one'), (2, 'of two');
    INSERT INTO permissions (role_id) SELECT id FROM roles;
    ALTER TABLE memberships ADD role_id bigint DEFAULT 2 REFERENCES roles ON DELETE SET NULL)",
      "roles: {column: tenant_id, nulls: reference}, permissions: {via: roles}");
  const auto require_visible_rows = [&](const std::string& shard, const std::string& roles) {
    require_same(read_table_contents(fleet["main"], "roles", roles),
                 read_table_contents(fleet[shard], "roles"));
    require_same(
        read_table_contents(fleet["main"], "permissions",
                            fmt::format("role_id IN (SELECT id FROM roles WHERE {})", roles)),
        read_table_contents(fleet[shard], "permissions"));
  };
  fleet.ok({"move", "1", "--to", "s1"});
  require_visible_rows("s1", "tenant_id = 1 OR tenant_id IS NULL");
  const Process worker = fleet.start_streaming();

  fleet.write_on_home(
      "UPDATE roles SET name = 'owner' WHERE id = 1; INSERT INTO permissions (role_id) VALUES (1), "
      "(4);"
      "UPDATE roles SET tenant_id = NULL WHERE id = 4; DELETE FROM roles WHERE name = 'guest'");

  require_visible_rows("s1", "tenant_id = 1 OR tenant_id IS NULL");
  require_visible_rows("s2", "tenant_id IS NULL");
  CHECK(fleet["s1"].count("memberships", "role_id IS NULL") == 2);
  fleet.write_on_home("UPDATE roles SET tenant_id = 2 WHERE id = 4");
  require_visible_rows("s2", "tenant_id IS NULL");
  fleet.ok({"cleanup", "1", "--now"});
  fleet.ok({"verify"});
}

}  // namespace pgreshard::test
