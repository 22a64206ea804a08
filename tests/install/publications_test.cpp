#include "tests/install/scenario.hpp"

namespace pgreshard::test {
namespace {

constexpr const char* accept_warehouse_slot =
    "tenant: {column: tenant_id}\naccept:\n  slots: [warehouse]\n";

void add_entry(const Database& shard) {
  shard.app().run("INSERT INTO entries (tenant_id, account, token) VALUES (2, 0, 'new')");
}

}  // namespace

TEST_CASE("a subscriber of all tables keeps running through the printed remedy", "[F2]") {
  const Fleet fleet({.schema = make_ledger_schema(), .config = accept_warehouse_slot});
  const Database& home = fleet["main"];
  home.admin().run(R"(
      CREATE PUBLICATION "All of it" FOR ALL TABLES WITH (publish = 'insert, update, delete');
      COMMENT ON PUBLICATION "All of it" IS 'the warehouse''s')");
  const Subscriber subscriber(Server::shared(2), home, make_ledger_schema(0), R"("All of it")");

  const Outcome refusal = fleet.run({"install", "--json"});
  add_entry(home);
  subscriber.require_caught_up(home, "entries");
  REQUIRE(refusal.code == 1);
  REQUIRE(refusal.get_error_codes() == std::set<std::string>{"publications.includes-pgreshard"});

  Client overlapping = home.app();
  overlapping.run("BEGIN; UPDATE entries SET token = 'before' WHERE id = 2");
  home.admin().run(get_remedy_sql(get_check_errors(fleet).at(0)));
  overlapping.run("UPDATE entries SET token = 'after' WHERE id = 5; COMMIT");
  fleet.ok({"install"});
  add_entry(home);

  subscriber.require_caught_up(home, "entries");
  CHECK(home.rows("SELECT pubdelete, pubtruncate, obj_description(oid) FROM pg_publication") ==
        Rows{{"t", "f", "the warehouse's"}});
}

TEST_CASE("an accepted publication of all tables carries ours through a move", "[F2]") {
  const Fleet fleet(
      {.schema = make_ledger_schema(),
       .config = accept_warehouse_slot + std::string("  publications: [everything]")});
  const Database& home = fleet["main"];
  for (const char* shard : {"main", "s1"}) {
    fleet[shard].admin().run("CREATE PUBLICATION everything FOR ALL TABLES");
  }
  const Subscriber subscriber(Server::shared(2), home, make_ledger_schema(0), "everything");

  subscriber.admin().run("ALTER SUBSCRIPTION warehouse DISABLE");
  REQUIRE(wait_until([&] {
    return home.count("pg_replication_slots", "active AND slot_name = 'warehouse'") == 0;
  }));
  fleet.ok({"install"});
  restore_backup(create_backup(home, owner_role, {"--schema-only", "--schema=pgreshard"}),
                 subscriber, admin_role);
  subscriber.admin().run("ALTER SUBSCRIPTION warehouse ENABLE");
  fleet.ok({"move", "1", "--to", "s1"});
  fleet.ok({"cleanup", "--now"});
  add_entry(home);

  subscriber.require_caught_up(home, "entries");
  CHECK(home.rows(R"(
      SELECT relname FROM pg_class
      WHERE relnamespace = 'pgreshard'::regnamespace AND relkind = 'r' AND relpersistence = 'p'
        AND relreplident <> 'f' AND pg_get_replica_identity_index(oid) IS NULL)") == Rows());
}

TEST_CASE("a publication of all tables is refused on a separate directory and a mirror", "[F2]") {
  const Database directory;
  const Database mirror(Server::shared(2));
  const Fleet fleet(
      {.schema = make_ledger_schema(),
       .config = fmt::format("tenant: {{column: tenant_id}}\ndirectory: {{url: \"{}\"}}",
                             directory.url())});
  directory.admin().run("CREATE PUBLICATION everything FOR ALL TABLES");
  fleet.expect_error(1, "publications.includes-pgreshard", {"install"});
  directory.admin().run(get_remedy_sql(get_check_errors(fleet).at(0)));
  fleet.ok({"install"});
  CHECK(directory.count("pg_publication_tables") == 0);

  fleet["s1"].admin().run("CREATE PUBLICATION ours FOR TABLES IN SCHEMA public, pgreshard");
  fleet["s1"].admin().run(get_remedy_sql(get_check_errors(fleet).at(0)));
  CHECK(fleet["s1"].admin().column("SELECT DISTINCT schemaname FROM pg_publication_tables") ==
        std::vector<std::string>{"public"});

  mirror.admin().run("CREATE PUBLICATION everything FOR ALL TABLES");
  fleet.expect_error(1, "publications.includes-pgreshard",
                     {"mirror", "--to", mirror.url(), "--once"});
}

TEST_CASE("neither our replica identities nor our remedies break a publication", "[F2]") {
  const Fleet fleet({.schema = R"(
      CREATE TABLE codes (tenant_id int, id int, code int NOT NULL, secret text,
                          PRIMARY KEY (tenant_id, id)) PARTITION BY LIST (tenant_id);
      CREATE TABLE codes_1 PARTITION OF codes FOR VALUES IN (1);
      CREATE TABLE codes_2 PARTITION OF codes DEFAULT;
      CREATE UNIQUE INDEX by_code ON codes_1 (tenant_id, code);
      ALTER TABLE codes_1 REPLICA IDENTITY USING INDEX by_code;
      INSERT INTO codes VALUES (1, 1, 1), (2, 1, 1);
      CREATE TABLE events (tenant_id int NOT NULL, id int NOT NULL, kind text, UNIQUE (tenant_id, id));
      INSERT INTO events VALUES (1, 1);
      CREATE PUBLICATION new_events FOR TABLE events (kind) WHERE (kind <> '') WITH (publish = 'insert'))"});
  const Database& home = fleet["main"];
  const bool has_column_list = GENERATE(true, false);
  home.run(fmt::format("CREATE PUBLICATION theirs FOR TABLE codes_1 {}",
                       has_column_list ? "(tenant_id, id, code)" : "WHERE (code > 0)"));

  const auto errors = get_check_errors(fleet);
  REQUIRE(errors.size() == 1);
  const std::string statements = get_remedy_sql(errors.front());
  home.run(statements.empty() ? "ALTER TABLE codes_1 REPLICA IDENTITY DEFAULT" : statements);
  fleet.ok({"install"});

  CHECK(home.app().sqlstate("UPDATE codes SET secret = 'x'; UPDATE events SET kind = 'x'") == "");
  CHECK(errors.front().at("remedy").get<std::string>().contains("publication theirs"));
}

}  // namespace pgreshard::test
