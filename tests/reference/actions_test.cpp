#include "tests/reference/scenario.hpp"
#include "tests/split/shop.hpp"

namespace pgreshard::test {
namespace {

// Tenant 1's post is by user 5, who is no member of any tenant.
std::string make_posts_schema(const std::string& key_options) {
  return fmt::format(R"(
    CREATE TABLE posts (id bigserial PRIMARY KEY, tenant_id bigint NOT NULL, written timestamptz DEFAULT now(),
                        author_id bigint DEFAULT 6 REFERENCES users {0}, editor_id bigint DEFAULT 6 REFERENCES users {0},
                        twice bigint GENERATED ALWAYS AS (id * 2) STORED);
    INSERT INTO posts (tenant_id, author_id, editor_id) VALUES (1, 5, 5);)",
                     key_options);
}

}  // namespace

TEST_CASE("a user who is deleted on home is gone everywhere, with the memberships", "[G3]") {
  const std::string phase = GENERATE("in the hold", "after cleanup", "with no worker");
  CAPTURE(phase);
  const MembershipFleet fleet;
  fleet.ok({"move", "1", "--to", "s1"});
  std::optional<Process> worker;
  if (phase != "with no worker") worker.emplace(fleet.start_streaming());
  if (phase == "after cleanup") fleet.ok({"cleanup", "1", "--now"});

  fleet["main"].app().run("DELETE FROM users WHERE id = 2");

  CHECK(fleet.list_members("main", 2) == "3");
  if (worker) {
    fleet.wait_for_stream("s1");
    CHECK(fleet.list_members("s1", 1) == "1");
    CHECK(wait_until([&] { return fleet["main"].count("memberships", "user_id = 2") == 0; }));
  }
  fleet.ok(phase == "after cleanup" ? Arguments{"move", "1", "--to", "main"}
                                    : Arguments{"rollback", "1"});
  CHECK(fleet.list_members("main", 1) == "1");
  CHECK(fleet["main"].count("users", "id = 2") == 0);
  require_same_rows(fleet["main"], fleet["s1"], {"users"});
}

TEST_CASE("an old copy neither stops a deletion on home nor is changed by it", "[G3]") {
  const std::string key_options =
      GENERATE("", "ON DELETE RESTRICT", "DEFERRABLE INITIALLY DEFERRED", "ON DELETE SET NULL");
  CAPTURE(key_options);
  const MembershipFleet fleet(make_posts_schema(key_options) +
                              "INSERT INTO posts (tenant_id, author_id) VALUES (2, 4)");
  // Its seal is taken after the deletion, so it has to prove that nothing has written the old copy.
  fleet.kill_at("cutover-resumed", {"move", "1", "--to", "s1"});
  const auto old_copy = read_table_contents(fleet["main"], "posts");
  fleet["s1"].app().run("DELETE FROM posts");
  Client home = fleet["main"].app();

  home.run("BEGIN; SET CONSTRAINTS ALL IMMEDIATE; DELETE FROM users WHERE id = 1; COMMIT");
  home.run("DELETE FROM users WHERE id IN (2, 5)");

  require_same(old_copy, read_table_contents(fleet["main"], "posts"));
  CHECK(home.sqlstate("DELETE FROM users WHERE id = 4") ==
        (key_options.contains("SET NULL") ? "" : "23503"));
  CHECK(home.sqlstate("DELETE FROM posts WHERE tenant_id = 1") == "RS001");
  fleet.ok({"resume"});
  fleet.ok({"cleanup", "1", "--now"});
  CHECK(fleet["main"].count("posts", "tenant_id = 1") == 0);
}

TEST_CASE("each kind of action runs on the shard, with the application's triggers", "[G3]") {
  const auto [action, expected] = GENERATE(table<std::string, std::string>(
      {{"SET NULL", "NULL"}, {"SET DEFAULT", "6"}, {"CASCADE", "no row"}}));
  CAPTURE(action);
  const MembershipFleet fleet(make_posts_schema("ON DELETE " + action) + R"(
    CREATE TABLE changes (id bigserial PRIMARY KEY, tenant_id bigint NOT NULL);
    CREATE FUNCTION record_change() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN INSERT INTO changes (tenant_id) VALUES (OLD.tenant_id); RETURN NULL; END';
    CREATE TRIGGER record_change AFTER UPDATE OR DELETE ON posts FOR EACH ROW EXECUTE FUNCTION record_change())");
  fleet.ok({"move", "1", "--to", "s1"});
  const Process worker = fleet.start_streaming();

  fleet.write_on_home("DELETE FROM users WHERE id = 5");

  CHECK(fleet["s1"].rows("SELECT author_id, editor_id FROM posts") ==
        (expected == "no row" ? Rows{} : Rows{{expected, expected}}));
  CHECK(fleet["s1"].count("changes") > 0);
  require_same_rows(fleet["main"], fleet["s1"], {"users"});
}

TEST_CASE("a key update is not taken for a deletion", "[G3]") {
  const bool has_worker = GENERATE(true, false);
  CAPTURE(has_worker);
  const MembershipFleet fleet(R"(
    CREATE TABLE plans (id int PRIMARY KEY) PARTITION BY RANGE (id);
    CREATE TABLE old_plans PARTITION OF plans FOR VALUES FROM (0) TO (10);
    CREATE TABLE new_plans PARTITION OF plans FOR VALUES FROM (10) TO (20);
    CREATE TABLE tags (id int PRIMARY KEY, name text, slug text UNIQUE CHECK (slug = lower(name)));
    INSERT INTO tags VALUES (1, 'Old', 'old');
    CREATE TABLE contracts (tenant_id bigint PRIMARY KEY,
                            plan_id int REFERENCES plans ON UPDATE CASCADE ON DELETE CASCADE,
                            email text REFERENCES users (email) ON UPDATE CASCADE ON DELETE CASCADE,
                            tag text DEFAULT 'old' REFERENCES tags (slug) ON UPDATE CASCADE);
    INSERT INTO plans VALUES (1); INSERT INTO contracts VALUES (1, 1, 'user5'))",
                              "plans: reference, tags: reference");
  fleet.ok({"move", "1", "--to", "s1"});
  std::optional<Process> worker;
  if (has_worker) worker.emplace(fleet.start_streaming());

  fleet["main"].app().run(
      "UPDATE users SET id = 10 WHERE id = 1; UPDATE users SET id = 1 WHERE id = 2; UPDATE users "
      "SET id = 11 WHERE id = 10;"
      "UPDATE users SET email = 'it''s new' WHERE id = 5; UPDATE plans SET id = 15;"
      "UPDATE tags SET name = 'Next', slug = 'next'; UPDATE tags SET name = 'Last', slug = 'last'");
  if (!has_worker) worker.emplace(fleet.start_worker());
  fleet.wait_for_stream("s1");
  fleet.wait_for_stream("s2");

  CHECK(fleet.list_members("s1", 1) == "1,11");
  CHECK(fleet["s1"].rows("SELECT * FROM contracts") == Rows{{"1", "15", "it's new", "last"}});
  require_same_rows(fleet["main"], fleet["s1"], {"users", "plans", "tags"});
  fleet.ok({"status", "--check"});
}

TEST_CASE("a row that a shard's foreign key restricts stays there, and is reported", "[G3][G6]") {
  const std::string change = GENERATE("DELETE FROM users WHERE id = 5",
                                      "UPDATE users SET id = 50, email = 'other' WHERE id = 5");
  CAPTURE(change);
  const MembershipFleet fleet(make_posts_schema("") +
                              "INSERT INTO memberships (tenant_id, user_id) VALUES (1, 5)");
  fleet.ok({"move", "1", "--to", "s1"});
  const Process worker = fleet.start_streaming();

  fleet.write_on_home(change +
                      "; INSERT INTO users VALUES (7, 'user5', 'new'), (8, 'user8', 'new')");

  CHECK(fleet["s1"].admin().column("SELECT id FROM users WHERE id > 4 ORDER BY 1") ==
        Row{"5", "6", "8"});
  require_same_rows(fleet["main"], fleet["s2"], {"users"});
  fleet.wait_for_problem("shared-rows.retained");
  CHECK(fleet.list_members("s1", 1) == "1,2,5");
  fleet.expect_error(1, "shared-rows.retained", {"rollback", "1"});

  fleet["s1"].app().run("DELETE FROM posts");
  REQUIRE(wait_until([&] {
    return read_table_contents(fleet["s1"], "users") == read_table_contents(fleet["main"], "users");
  }));
  fleet.ok({"rollback", "1"});
}

TEST_CASE("a row that home has lost without a deletion takes no tenant's row with it") {
  const MembershipFleet fleet;
  fleet.ok({"move", "1", "--to", "s1"});
  // As after the restore of an older backup.
  fleet["main"].admin().run(
      "SET session_replication_role = replica; DELETE FROM users WHERE id IN (1, 6)");

  const Process worker = fleet.start_streaming();

  CHECK(fleet.list_members("s1", 1) == "1,2");
  CHECK(fleet["s1"].count("users", "id = 6") == 0);
  fleet.wait_for_problem("shared-rows.retained");
}

TEST_CASE("an action runs once, so a key that is used again keeps its new rows", "[G3]") {
  const MembershipFleet fleet;
  fleet.ok({"move", "1", "--to", "s1"});
  Process first = fleet.start_streaming();
  fleet.write_on_home(
      "DELETE FROM users WHERE id = 1; INSERT INTO users VALUES (1, 'again', 'new')");
  CHECK(fleet.list_members("s1", 1) == "2");
  fleet["s1"].app().run("INSERT INTO memberships (tenant_id, user_id) VALUES (1, 1)");
  first.kill();

  const Process second = fleet.start({"worker"});
  fleet.write_on_home("DELETE FROM users WHERE id = 6");

  CHECK(fleet.list_members("s1", 1) == "1,2");
}

TEST_CASE("a deletion that the old owner misses runs on the new owner", "[G3]") {
  const std::string destination = GENERATE("s2", "main");
  CAPTURE(destination);
  const MembershipFleet fleet;
  fleet.ok({"move", "1", "--to", "s1"});
  fleet.ok({"cleanup", "1", "--now"});
  const Process worker = fleet.start_streaming();
  Process move = fleet.freeze_at("cutover-prepared", {"move", "1", "--to", destination});
  Client blocker = fleet["s1"].admin();
  blocker.run("BEGIN; LOCK TABLE users IN SHARE MODE");
  fleet["main"].app().run("DELETE FROM users WHERE id = 1");
  fleet.wait_for_stream(destination);

  move.thaw();

  REQUIRE(move.wait().code == 0);

  CHECK(fleet.list_members("s1", 1) == "1,2");
  CHECK(wait_until([&] {
    return fleet.list_members(destination, 1) == "2" &&
           fleet[destination].count("users", "id = 1") == 0;
  }));
}

TEST_CASE("the deletion of a split tenant's parent row cascades in every bucket") {
  const SplitShop shop("1h", R"(
    CREATE TABLE labels (id bigserial PRIMARY KEY, tenant_id bigint NOT NULL, name text);
    INSERT INTO labels (tenant_id) VALUES (1), (1), (2);
    ALTER TABLE items ADD label_id bigint REFERENCES labels ON DELETE CASCADE;
    UPDATE items SET label_id = CASE tenant_id WHEN 1 THEN 1 + id % 2 ELSE 3 END)");
  shop.ok(split_first());
  const Process worker = shop.start_worker();
  const auto kept = read_table_contents(shop["s2"], "items", "label_id = 2");

  shop["main"].app().run("DELETE FROM labels WHERE id = 1; UPDATE labels SET name = 'new'");

  REQUIRE(wait_until(
      [&] { return shop["s2"].rows("SELECT id, name FROM labels") == Rows{{"2", "new"}}; }));
  require_same(kept, read_table_contents(shop["s2"], "items"));
  shop.ok({"move", "1", "--to", "s2"});
  shop.ok({"cleanup", "--now"});
  CHECK(shop["s2"].count("items", "label_id = 1") == 0);
  shop.ok({"verify"});
}

TEST_CASE("a rollback that accepts a loss runs the deletions of the hold", "[G3]") {
  Server server;
  const MembershipFleet fleet("", "", "", {{"main"}, {"s1", "", &server}});
  fleet.ok({"move", "1", "--to", "s1"});
  fleet["main"].app().run("DELETE FROM users WHERE id = 1");
  server.crash();

  fleet.ok({"rollback", "1", "--accept-loss"});

  CHECK(fleet.list_members("main", 1) == "2");
}

}  // namespace pgreshard::test
