#include "tests/replay/replayed.hpp"

namespace pgreshard::test {
namespace {

void limit_temporary_files(const Database& database) {
  for (const char* setting :
       {"temp_file_limit = '64kB'", "work_mem = '3MB'", "maintenance_work_mem = '1MB'"}) {
    database.admin().run(
        fmt::format("ALTER ROLE {} IN DATABASE {} SET {}", owner_role, database.name(), setting));
  }
}

// The byte 0x81 is valid in WIN1252, but has no equivalent in UTF-8.
constexpr const char* write_unconvertible_value =
    "UPDATE items SET body = convert_from('\\x81', 'WIN1252') WHERE id = 1";

FleetPlan make_win1252_plan() {
  const std::string options = "ENCODING 'WIN1252' LOCALE 'C'";
  return {.schema = items_schema,
          .config = replay_config,
          .shards = {{"main", options}, {"s1", options}}};
}

}  // namespace

TEST_CASE("a backlog over temp_file_limit is replayed", "[F15]") {
  const Replayed fleet(items_schema);
  limit_temporary_files(fleet["main"]);
  fleet.catch_up();
  fleet.write("UPDATE items SET body = repeat('x', 1500)");
  fleet.replay("SELECT pg_logical_emit_message(true, 'padding', repeat('x', 20000000))", "items");
}

TEST_CASE("an index whose build would exceed temp_file_limit arrives", "[F15]") {
  const Replayed fleet(FleetPlan{
      .schema =
          "CREATE TABLE notes (tenant_id int, id int, body text, PRIMARY KEY (tenant_id, id));"
          "CREATE INDEX notes_body ON notes (body);"
          "INSERT INTO notes SELECT 1, g, repeat(md5(g::text), 10) "
          "FROM generate_series(1, 20000) g; ANALYZE",
      .config = "tenant: {column: tenant_id}\nmove: {chunk_size: 1MB}\n"});
  limit_temporary_files(fleet["s1"]);

  fleet.ok({"move", "1", "--to", "s1"});

  fleet.require_copy("notes");
  CHECK(fleet["s1"].count("pg_index", "indisvalid AND indexrelid = to_regclass('notes_body')") ==
        1);
}

TEST_CASE("stale keys whose sort would exceed temp_file_limit are fetched", "[F15]") {
  const Replayed fleet(
      "CREATE TABLE log (tenant_id int NOT NULL, n int); ALTER TABLE log REPLICA IDENTITY FULL;"
      "INSERT INTO log SELECT 1, g % 25000 FROM generate_series(1, 30000) g");
  fleet.catch_up();
  limit_temporary_files(fleet["s1"]);
  fleet.replay("UPDATE log SET n = n + 20000", "log");
}

TEST_CASE("another tenant's change that cannot be decoded does not stop a move", "[F15]") {
  const Replayed fleet(make_win1252_plan());
  fleet.catch_up();
  fleet.write(write_unconvertible_value);
  fleet.write("UPDATE items SET n = 1 WHERE id = 2");

  fleet.ok({"move", "1", "--to", "s1"});

  fleet.require_copy("items");
}

TEST_CASE("a move whose every new slot is undecodable exits 1", "[F15]") {
  const Replayed fleet(make_win1252_plan());
  Process move = fleet.start({"move", "1", "--to", "s1", "--json"},
                             {{"PGRESHARD_FAILPOINT",
                               "slot-created:freeze:1,slot-created:freeze:2,"
                               "slot-created:freeze:3,slot-created:freeze:4"}});
  for (int slot_count = 0; slot_count < 4; ++slot_count) {
    move.wait_until_frozen();
    fleet.write(write_unconvertible_value);
    move.thaw();
  }

  const Outcome outcome = move.wait();
  INFO(outcome);
  REQUIRE(outcome.code == 1);
  CHECK(outcome.get_error_codes().contains("stream.undecodable"));
  fleet.ok({"move", "1", "--to", "s1"});
  fleet.require_copy("items");
}

TEST_CASE("shared tables with no copyable column are copied", "[F15]") {
  const std::string rule = GENERATE("{local: seed}", "reference");
  CAPTURE(rule);
  const Replayed fleet(
      std::string(items_schema) +
          "CREATE TABLE no_columns (); ALTER TABLE no_columns REPLICA IDENTITY FULL;"
          "CREATE TABLE generated (n int GENERATED ALWAYS AS (7) STORED);"
          "INSERT INTO no_columns SELECT FROM generate_series(1, 3);"
          "INSERT INTO generated SELECT FROM generate_series(1, 2)",
      fmt::format("tables: {{no_columns: {}, generated: {{local: seed}}}}\n", rule));
  CHECK(fleet["s1"].count("no_columns") == 3);
  CHECK(fleet["s1"].count("generated", "n = 7") == 2);
  fleet.write("INSERT INTO no_columns DEFAULT VALUES");
  const bool is_reference = rule == "reference";
  if (is_reference) fleet.expect_error(1, "reference-tables", {"verify"});
  fleet.ok({"install"});

  fleet.ok({"move", "1", "--to", "s1"});

  CHECK(fleet["s1"].count("no_columns") == (is_reference ? 4 : 3));
  fleet.write("DELETE FROM no_columns WHERE ctid < '(0,3)'");
  fleet.ok({"install"});
  fleet.ok({"move", "2", "--to", "s1"});
  CHECK(fleet["s1"].count("no_columns") == (is_reference ? 2 : 3));
  fleet.ok({"verify"});
}

TEST_CASE("a tenant table with no copyable column is refused", "[F15]") {
  const Fleet fleet(
      {.schema = std::string(items_schema) +
                 "CREATE TABLE computed (tenant_id int GENERATED ALWAYS AS (1) STORED)",
       .config = replay_config});
  CHECK(fleet.expect_problem(1, "classification", {"install"}).output_contains("computed"));
}

}  // namespace pgreshard::test
