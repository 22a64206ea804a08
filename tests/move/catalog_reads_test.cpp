#include "tests/move/scenario.hpp"

namespace pgreshard::test {

TEST_CASE("a move reads each shard's catalog once") {
  const InstalledLedger fleet("hold: 0s");
  const auto count_catalog_reads = [&](const std::string& shard) {
    const std::string log = fleet[shard].server().log();
    const std::string_view first_statement = "-- Every relation of the application";
    return std::ranges::distance(std::views::split(log, first_statement)) - 1;
  };
  std::map<std::string, std::int64_t> earlier_counts;
  for (const char* shard : {"main", "s1"}) {
    fleet[shard].admin().run(
        fmt::format("ALTER DATABASE {} SET log_statement = 'all'", fleet[shard].name()));
    earlier_counts[shard] = count_catalog_reads(shard);
  }

  fleet.ok(move_first());

  CHECK(count_catalog_reads("main") - earlier_counts["main"] == 1);
  CHECK(count_catalog_reads("s1") - earlier_counts["s1"] == 1);
  CHECK(fleet.stage() == "done");
}

TEST_CASE("the cleanup of a running move detects a table that was created after the cutover") {
  const InstalledLedger fleet("hold: 0s");
  const std::int64_t row_count = fleet.read_rows_on("main");
  Process move = fleet.freeze_at("sealed", move_first());
  fleet["main"].run(
      "CREATE TABLE late (id int PRIMARY KEY, tenant_id int NOT NULL);"
      "INSERT INTO late VALUES (1, 1)");
  move.thaw();

  require_exit(move, 1);
  CHECK(fleet.read_rows_on("main") == row_count);
}

}  // namespace pgreshard::test
