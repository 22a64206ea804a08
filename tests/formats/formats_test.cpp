#include "tests/support/harness.hpp"

namespace pgreshard::test {
namespace {

// Tenant 1 is in its hold on s1, the move of 2 has ended, and that of 3 is half done.
void write_fixture(const std::filesystem::path& directory) {
  const Fleet fleet({.schema = make_ledger_schema(4, 3),
                     .config = "tenant: {column: tenant_id}\nmove: {hold: 36500d}"});
  fleet.ok({"install"});
  fleet.ok({"move", "1", "--to", "s1"});
  fleet.ok({"move", "2", "--to", "s1"});
  fleet.ok({"cleanup", "2", "--now"});
  fleet.ok({"move", "3", "--to", "s1", "--until", "verify"});
  fleet["main"].run("UPDATE pgreshard.history SET who = 'operator'");
  for (const std::string shard : {"main", "s1"}) {
    run_checked({.command = {get_postgres_program("pg_dump"), "--file",
                             directory / (shard + ".sql"), fleet[shard].url(admin_role)}});
  }
}

void resume_from_fixture(const std::filesystem::path& directory) {
  INFO("from " << directory
               << "; until a format is released, tests/formats/dump.sh renews its dump");
  const Fleet fleet({.schema = "SELECT"});
  for (const std::string shard : {"main", "s1"}) {
    run_checked(
        {.command = {get_postgres_program("psql"), "--no-psqlrc", "--set=ON_ERROR_STOP=1", "--file",
                     directory / (shard + ".sql"), fleet[shard].url(admin_role)}});
  }
  const auto first = read_table_contents(fleet["s1"], "entries", "tenant_id = 1");
  const auto third = read_table_contents(fleet["main"], "entries", "tenant_id = 3");

  fleet.ok({"install"});
  CHECK(fleet.json({"route", "2"})["write"] == "s1");
  CHECK(fleet["main"].app().sqlstate("DELETE FROM entries WHERE tenant_id = 1") == "RS001");
  fleet.ok({"rollback", "1"});
  fleet.ok({"move", "3", "--to", "s1"});
  fleet.ok({"cleanup", "--now"});
  fleet.ok({"verify"});
  require_same(read_table_contents(fleet["main"], "entries", "tenant_id = 1"), first);
  require_same(read_table_contents(fleet["s1"], "entries", "tenant_id = 3"), third);
  CHECK(fleet.find_leaked_objects() == "");
}

}  // namespace

TEST_CASE("a newer format is refused by every kind of command, and nothing is changed") {
  const Fleet fleet({.schema = make_ledger_schema()});
  fleet.ok({"install"});
  std::vector<Arguments> commands{{"install"}, {"check"}, {"move", "1", "--to", "s1"}};
  SECTION("of the directory") {
    fleet["main"].run("UPDATE pgreshard.fleet SET format = 1000");
    commands.insert(
        commands.end(),
        {{"status"}, {"route", "1"}, {"resume"}, {"worker"}, {"verify"}, {"uninstall"}});
  }
  SECTION("of a shard") {
    fleet["s1"].run("UPDATE pgreshard.this_shard SET format = 1000");
  }
  const std::string before = dump(fleet["main"]) + dump(fleet["s1"]);
  for (const Arguments& command : commands) {
    const Outcome outcome = fleet.expect_problem(1, "format.newer", command);
    CHECK(outcome.has_problem("format.newer"));
    CHECK(outcome.output_contains("1000"));
    CHECK(outcome.has_problem("format.newer"));
  }
  CHECK(dump(fleet["main"]) + dump(fleet["s1"]) == before);
}

// An empty database is format 0, and `install` takes it through every later one.
TEST_CASE("a migration that fails half way leaves nothing, and can be run again") {
  const Fleet fleet({.schema = make_ledger_schema()});
  const auto [shard, obstacle, record] = GENERATE(table<std::string, std::string, std::string>(
      {{"main", "tenant_routes", "fleet"}, {"s1", "seal_marks", "this_shard"}}));
  fleet[shard].run(fmt::format("CREATE SCHEMA pgreshard; CREATE TABLE pgreshard.{} ()", obstacle));
  const std::string before = dump(fleet[shard]);
  fleet.expect_error(1, "sql.42P07", {"install"});
  CHECK(dump(fleet[shard]) == before);

  fleet[shard].run("DROP TABLE pgreshard." + obstacle);
  fleet.ok({"install"});
  CHECK(fleet[shard].number("SELECT format FROM pgreshard." + record) >= 1);
}

TEST_CASE("a fleet that was dumped in the middle of its work is carried on") {
  const char* kept = std::getenv("PGRESHARD_TEST_KEEP_DUMP");
  const std::filesystem::path directory = kept != nullptr ? kept : create_temp_directory();
  write_fixture(directory);
  resume_from_fixture(directory);
}

TEST_CASE("a fleet of each stored format is carried on") {
  resume_from_fixture(get_source_path(GENERATE("tests/formats/format1", "tests/formats/format2")));
}

}  // namespace pgreshard::test
