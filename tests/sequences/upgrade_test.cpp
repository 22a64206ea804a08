#include "tests/sequences/helpers.hpp"

namespace pgreshard::test {
namespace {

// A dump of release 0.2.0, with tenant 1 in its hold, and more sequences spaced by its function.
struct SpacedFleet : Fleet {
  SpacedFleet() : Fleet({.schema = "SELECT"}) {
    for (const auto& [shard, offset] : {std::pair{"main", 0}, std::pair{"s1", 1}}) {
      run_checked({.command = {get_postgres_program("psql"), "--no-psqlrc", "--set=ON_ERROR_STOP=1",
                               "--file",
                               get_source_path(fmt::format("tests/formats/format2/{}.sql", shard)),
                               (*this)[shard].url(admin_role)}});
      (*this)[shard].run(fmt::format(R"(
        CREATE SEQUENCE counter;
        CREATE FUNCTION next_id() RETURNS bigint LANGUAGE sql AS $$ SELECT nextval('counter') % 1024 $$;
        CREATE SEQUENCE entity_seq INCREMENT 50;
        CREATE SEQUENCE wide_blocks INCREMENT 1024;
        CREATE SEQUENCE never_spaced INCREMENT 64;
        SELECT nextval('never_spaced'),
               pgreshard.restart_sequence('counter', 32, {0}, 100),
               pgreshard.restart_sequence('entity_seq', 1600, 50 * {0}, 100),
               pgreshard.restart_sequence('wide_blocks', 1024, 32 * {0}, 100))",
                                     offset));
    }
  }
};

}  // namespace

TEST_CASE("a fleet that 0.2.0 has spaced gets its original steps back", "[F4]") {
  SpacedFleet fleet;
  DrawLog counter("counter", 1);
  DrawLog entities("entity_seq", 50);
  for (DrawLog* log : {&counter, &entities}) {
    log->draw(fleet["main"]);
    log->draw(fleet["s1"], 100);
  }
  const std::string position = "SELECT last_value FROM entries_id_seq";
  const std::int64_t plain_position = fleet["main"].number(position);

  // Only the operator knows whether 1600 was 50.
  fleet.configure(tenant_section +
                  "sequences: {keep: [counter, never_spaced], range: [entity_seq, wide_blocks]}");
  fleet.expect_error(1, "sequences.original-step", {"install"});
  const auto problems = find_problems(fleet, "sequences.original-step");
  REQUIRE(problems.size() == 1);
  fleet.configure(tenant_section + get_remedy_line(problems.at("the sequence entity_seq")));
  fleet.ok({"install"});

  CHECK(fleet["main"].number(position) == plain_position);
  for (const std::string shard : {"main", "s1"}) {
    CHECK(get_step(fleet[shard], "entries_id_seq") == 32);
    CHECK(get_step(fleet[shard], "counter") == 1);
    CHECK(get_step(fleet[shard], "entity_seq") == 50);
    CHECK(get_step(fleet[shard], "wide_blocks") == 1024);
    CHECK(get_step(fleet[shard], "never_spaced") == 64);
    CHECK(fleet[shard].number("SELECT nextval('counter')") > counter.get_maximum());
    entities.draw(fleet[shard], 5000);
  }
  CHECK(entities.has_disjoint_blocks());
  fleet.ok({"rollback", "1"});

  fleet["main"].run("ALTER SEQUENCE entity_seq INCREMENT 100");
  fleet.expect_error(1, "sequences.original-step", {"install"});
}

TEST_CASE("a counter that 0.2.0 has spaced gets its step back after it has wrapped", "[F4]") {
  SpacedFleet fleet;
  fleet["main"].run("SELECT setval('counter', 33)");
  fleet.configure(tenant_section +
                  "sequences: {keep: [counter, never_spaced], range: [wide_blocks, {name: "
                  "entity_seq, original_step: 50}]}");
  fleet.ok({"install"});
  CHECK(get_step(fleet["main"], "counter") == 1);
  CHECK(get_step(fleet["s1"], "counter") == 1);
}

TEST_CASE("a new move waits for install after a migration adds a sequence, and a rollback does not",
          "[F4]") {
  const InstalledFleet fleet({.schema = make_ledger_schema()});
  fleet.ok({"move", "1", "--to", "s1"});
  for (const std::string shard : {"main", "s1"}) fleet[shard].run("CREATE SEQUENCE order_numbers");
  fleet.expect_error(1, "sequences.not-installed", {"move", "2", "--to", "s1"});
  fleet.ok({"rollback", "1"});
}

TEST_CASE("a dump that excludes a table restores, with the records of the other sequences",
          "[F1]") {
  const InstalledFleet fleet({.schema = R"(
      CREATE TABLE logs (id serial PRIMARY KEY, tenant_id int NOT NULL);
      CREATE TABLE notes (id serial PRIMARY KEY, tenant_id int NOT NULL))"});
  const Database restored;
  const auto file = fleet.directory() / "dump.sql";
  run_checked({.command = {get_postgres_program("pg_dump"), "--exclude-table=logs*", "--file", file,
                           fleet["main"].url(admin_role)}});
  run_checked({.command = {get_postgres_program("psql"), "--no-psqlrc", "--set=ON_ERROR_STOP=1",
                           "--file", file, restored.url(admin_role)}});
  CHECK(restored.value("SELECT string_agg(pgreshard.resolve_sequence(r)::text, ',') FROM "
                       "pgreshard.sequence_records r") == "notes_id_seq");
}

TEST_CASE("a plain sequence is not spaced twice after uninstall, or after a rename", "[F4]") {
  InstalledFleet fleet(
      {.schema = "CREATE TABLE notes (id serial PRIMARY KEY, tenant_id int NOT NULL)"});
  fleet.ok({"uninstall"});
  fleet.ok({"install"});
  for (const std::string shard : {"main", "s1"}) {
    fleet[shard].run("ALTER SEQUENCE notes_id_seq RENAME TO note_ids");
  }
  fleet.ok({"install"});
  CHECK(get_step(fleet["main"], "note_ids") == 32);
  CHECK(fleet["s1"].number("SELECT nextval('note_ids')") % 32 == 1);

  fleet.configure(tenant_section + "sequences: {range: [note_ids]}");
  fleet.ok({"install"});
  CHECK(get_step(fleet["main"], "note_ids") == 1);
}

}  // namespace pgreshard::test
