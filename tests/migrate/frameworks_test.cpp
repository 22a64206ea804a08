#include "tests/migrate/scenario.hpp"

namespace pgreshard::test {
namespace {

// `command` applies the migrations in tests/migrate/frameworks, and with `first_version` only one.
void check_framework_migrations(const Arguments& command, const Arguments& first_version,
                                const std::string& rules) {
  const Fleet fleet({.schema = "SELECT",
                     .config = fmt::format("tenant: {{table: accounts, column: account_id}}\n"
                                           "tables: {{plans: reference, {}}}\n",
                                           rules)});
  Launch initial{.command = command,
                 .environment = {{"DATABASE_URL", fleet["main"].url()},
                                 {"PGHOST", "127.0.0.1"},
                                 {"PGPORT", std::to_string(fleet["main"].server().port())},
                                 {"PGDATABASE", fleet["main"].name()},
                                 {"PGUSER", owner_role}}};
  initial.command.append_range(first_version);
  run_checked(initial);
  fleet["main"].run(R"(
      INSERT INTO plans (name) VALUES ('free');
      INSERT INTO accounts SELECT FROM generate_series(1, 3);
      INSERT INTO items (account_id, price) SELECT id, id FROM accounts)");
  fleet["main"].grant_to_app();
  fleet.ok({"install"});
  fleet.ok({"move", "1", "--to", "s1"});
  fleet.ok({"move", "2", "--to", "s1", "--until", "verify"});

  fleet.kill_at("migrate-shard-finished", build_migrate_arguments(command));
  // Its ledger makes a second run on home harmless.
  CHECK(format_target_statuses(fleet.ok(build_migrate_arguments(command))) == "main=done s1=done");

  fleet.ok({"cutover", "2"});
  fleet.ok({"rollback", "1"});
  require_same_rows(fleet["main"], fleet["s1"], {"plans"});
  const std::string items =
      "SELECT price, name, pg_typeof(account_id) FROM items JOIN plans p ON p.id = plan_id "
      "WHERE account_id = ";
  CHECK(fleet["main"].rows(items + "1") == Rows{{"100", "gold", "bigint"}});
  CHECK(fleet["s1"].rows(items + "2") == Rows{{"200", "gold", "bigint"}});
  CHECK(fleet["main"].app().sqlstate("INSERT INTO tags (account_id) VALUES (2)") == "RS001");
  CHECK(fleet["s1"].app().sqlstate("INSERT INTO tags (account_id) VALUES (2)") == "");
}

}  // namespace

TEST_CASE("Django's migrations pass in mid-move and in a hold", "[I7][I8]") {
  check_framework_migrations(
      {"/usr/bin/python3", "-B", get_source_path("tests/migrate/frameworks/django_migrate.py")},
      {"shop", "0001"}, "django_migrations: {local: seed}, django_content_type: reference");
}

TEST_CASE("ActiveRecord's migrations pass in mid-move and in a hold", "[I7][I8]") {
  check_framework_migrations(
      {"ruby", get_source_path("tests/migrate/frameworks/active_record_migrate.rb")}, {"1"},
      "schema_migrations: {local: seed}, ar_internal_metadata: {local: seed}");
}

}  // namespace pgreshard::test
