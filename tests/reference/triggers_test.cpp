#include "tests/reference/scenario.hpp"

// The triggers on home must not show in anything that the application does.
namespace pgreshard::test {

TEST_CASE("no trigger of ours changes lastval()") {
  const MembershipFleet fleet(
      R"(
    CREATE TABLE plans (id bigserial PRIMARY KEY);
    CREATE TABLE notes (id bigserial PRIMARY KEY, membership_id bigint NOT NULL);
    SELECT setval('plans_id_seq', 500), setval('notes_id_seq', 700))",
      "plans: reference, notes: {via: {table: memberships, join: {membership_id: id}}}");
  fleet.ok({"move", "1", "--to", "s1"});
  Client home = fleet["main"].app();

  // The note is ahead of its parent, and the update gives a parent another tenant.
  for (const char* insert :
       {"INSERT INTO plans DEFAULT VALUES", "INSERT INTO notes (membership_id) VALUES (999)"}) {
    const std::string id = home.value(fmt::format("{} RETURNING id", insert));
    home.run(
        "UPDATE users SET id = id + 10 WHERE id > 4; UPDATE memberships SET tenant_id = 5 - "
        "tenant_id WHERE tenant_id > 1");
    CHECK(home.value("SELECT lastval()") == id);
  }
}

TEST_CASE("an open connection survives a change of a shared key's type") {
  const MembershipFleet fleet(R"(
    CREATE TABLE roles (id int PRIMARY KEY, tenant_id bigint, name text);
    INSERT INTO roles VALUES (1, NULL, 'admin');
    ALTER TABLE memberships ADD role_id int REFERENCES roles)",
                              "roles: {column: tenant_id, nulls: reference}",
                              "accept: {unique_per_shard: all}");
  fleet.ok({"move", "1", "--to", "s1"});
  Client home = fleet["main"].app();
  const std::string writes =
      "UPDATE users SET password = 'new'; UPDATE users SET id = id + 1 WHERE id > 5; UPDATE roles "
      "SET id = id + 1";
  home.run(writes);

  fleet["main"].run(
      "ALTER TABLE users ALTER id TYPE numeric; ALTER TABLE roles ALTER id TYPE bigint");

  CHECK(home.sqlstate(writes) == "");
}

TEST_CASE("hidden rows return to their columns after a migration in the same transaction") {
  const MembershipFleet fleet(
      "ALTER TABLE memberships ADD first text DEFAULT 'a', ADD second text DEFAULT 'b'");
  fleet.ok({"move", "1", "--to", "s1"});

  fleet["main"].run(
      "DELETE FROM users WHERE id = 1; ALTER TABLE memberships DROP first, ADD third text NOT NULL "
      "DEFAULT 'c';"
      "ALTER TABLE memberships ALTER third DROP DEFAULT");

  CHECK(fleet["main"].rows("SELECT second, third FROM memberships WHERE user_id = 1") ==
        Rows{{"b", "c"}});
}

TEST_CASE("deletions of several users pass old copies, and do not wait for each other", "[G3]") {
  const MembershipFleet fleet(R"(
    CREATE TABLE comments (id bigserial PRIMARY KEY, membership_id bigint NOT NULL REFERENCES memberships,
                           author_id bigint REFERENCES users);
    INSERT INTO comments (membership_id, author_id) SELECT id, 5 FROM memberships WHERE user_id = 1)",
                              "comments: {via: memberships}");
  fleet.ok({"move", "1", "--to", "s1"});
  const auto comments = read_table_contents(fleet["main"], "comments");
  Client first = fleet["main"].app();
  Client second = fleet["main"].app();

  first.run("BEGIN; DELETE FROM users WHERE id = 1; DELETE FROM users WHERE id = 5");
  CHECK(second.sqlstate("SET lock_timeout = '5s'; DELETE FROM users WHERE id = 2") == "");
  first.run("COMMIT");

  require_same(comments, read_table_contents(fleet["main"], "comments"));
  fleet.ok({"cleanup", "1", "--now"});
}

TEST_CASE("a key update that another trigger cancels runs no action") {
  const MembershipFleet fleet(R"(
    CREATE TABLE plans (id int PRIMARY KEY) PARTITION BY HASH (id);
    CREATE TABLE all_plans PARTITION OF plans FOR VALUES WITH (MODULUS 1, REMAINDER 0);
    INSERT INTO plans VALUES (1);
    ALTER TABLE memberships ADD plan_id int DEFAULT 1 REFERENCES plans ON UPDATE CASCADE;
    CREATE FUNCTION keep_key() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN OLD; END';
    CREATE TRIGGER the_last BEFORE UPDATE ON plans FOR EACH ROW EXECUTE FUNCTION keep_key())",
                              "plans: reference");
  fleet.ok({"move", "1", "--to", "s1"});
  const Process worker = fleet.start_streaming();

  fleet.write_on_home("UPDATE plans SET id = 2");

  CHECK(fleet["s1"].count("memberships", "plan_id = 1") == 2);
  require_same_rows(fleet["main"], fleet["s1"], {"plans"});
}

TEST_CASE("after a migration, the stream does not wait for an open transaction") {
  const MembershipFleet fleet;
  const Process worker = fleet.start_streaming();
  Client other = fleet["main"].app();
  other.run("BEGIN; SELECT pg_current_xact_id()");

  for (const char* column : {"name", "title"}) {
    for (const char* shard : {"s1", "s2", "main"}) {
      fleet[shard].run(fmt::format("ALTER TABLE users ADD {} text", column));
    }
    fleet.write_on_home(fmt::format("UPDATE users SET {} = 'new'", column));
    REQUIRE(wait_until(
        [&] { return fleet["s1"].count("users", fmt::format("{} = 'new'", column)) == 6; }));
  }
}

}  // namespace pgreshard::test
