#include "tests/support/harness.hpp"
#include "tests/support/manual.hpp"

namespace pgreshard::test {

TEST_CASE("the backup and restore steps of the manual work in a hold and in mid-move") {
  const std::string rules = "tenant: {column: tenant_id}\ntables: {plans: reference}\n";
  const Fleet fleet({.schema = R"(
      CREATE TABLE plans (id int PRIMARY KEY);
      CREATE TABLE bills (tenant_id int, id serial PRIMARY KEY, plan int REFERENCES plans);
      INSERT INTO plans VALUES (1);
      INSERT INTO bills (tenant_id, plan) SELECT i % 3, 1 FROM generate_series(1, 30) i)",
                     .config = rules});
  fleet.ok({"install"});
  fleet.ok({"move", "1", "--to", "s1"});
  fleet.kill_at("backfill-chunk", {"move", "2", "--to", "s1"});
  fleet["s1"].app().run("INSERT INTO bills (tenant_id, plan) VALUES (1, 1)");

  const Server new_server;
  const auto config = create_temp_directory() / "pgreshard.yaml";
  write_file(config, "shards: {main: {url_env: MAIN}, s1: {url_env: S1}}\n" + rules);
  const Environment restored{{"PGRESHARD_CONFIG", config},
                             {"MAIN", new_server.url(fleet["main"].name(), owner_role)},
                             {"S1", new_server.url(fleet["s1"].name(), owner_role)}};
  follow_page("docs/backups.md", {{"PGRESHARD_CONFIG", config},
                                  {"MAIN", fleet["main"].url()},
                                  {"S1", fleet["s1"].url()},
                                  {"NEW_MAIN_SERVER", new_server.url("postgres", admin_role)},
                                  {"NEW_S1_SERVER", new_server.url("postgres", admin_role)},
                                  {"NEW_MAIN", restored.at("MAIN")},
                                  {"NEW_S1", restored.at("S1")}});

  Client new_main(new_server.url(fleet["main"].name(), app_role));
  Client new_s1(new_server.url(fleet["s1"].name(), app_role));
  const auto select_bills = [](int tenant) {
    return fmt::format("SELECT * FROM bills WHERE tenant_id = {} ORDER BY id", tenant);
  };
  CHECK(new_s1.rows(select_bills(1)) == fleet["s1"].rows(select_bills(1)));
  CHECK(new_s1.rows(select_bills(2)) == fleet["main"].rows(select_bills(2)));
  CHECK(new_s1.sqlstate("INSERT INTO bills (tenant_id) VALUES (1), (2)") == "");
  CHECK(new_main.sqlstate("INSERT INTO bills (tenant_id) VALUES (2)") == "RS001");
  CHECK(new_main.sqlstate("INSERT INTO bills (tenant_id) VALUES (0)") == "");
  CHECK(fleet["main"].app().sqlstate("INSERT INTO bills (tenant_id) VALUES (2)") == "");

  CHECK(fleet.run({"cleanup", "1", "2", "--now"}, restored).code == 0);
  CHECK(new_main.number("SELECT count(DISTINCT tenant_id) FROM bills") == 1);
}

}  // namespace pgreshard::test
