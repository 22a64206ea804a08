#include "tests/support/harness.hpp"
#include "tests/values/type_samples.hpp"

namespace pgreshard::test {

// With `./dev test --second-postgres`, the two shards are of different releases.
TEST_CASE("a tenant moves to the second release of PostgreSQL and back, with every type", "[B2]") {
  const Fleet fleet({.schema = make_ledger_schema() + sample_types_schema + make_samples_table() +
                               insert_samples(1, 0),
                     .config = "tenant: {column: tenant_id}\naccept: {unique_per_shard: all}"});
  const bool differ = fleet["main"].value("SHOW server_version_num") !=
                      fleet["s1"].value("SHOW server_version_num");
  REQUIRE(differ == (std::getenv("PGRESHARD_TEST_SECOND_PGBIN") != nullptr));
  fleet.ok({"install"});
  Ledger ledger(fleet);

  fleet.ok({"move", "1", "--to", "s1", "--until", "replay"});
  fleet["main"].run(insert_samples(1, 100));
  fleet.ok({"move", "1", "--to", "s1"});
  require_same_rows(fleet["main"], fleet["s1"], {"samples"});

  fleet["s1"].run(insert_samples(1, 200));
  const auto samples = read_table_contents(fleet["s1"], "samples");
  SECTION("by a rollback") {
    fleet.ok({"rollback", "1"});
  }
  SECTION("by a new move") {
    fleet.ok({"cleanup", "--now"});
    fleet.ok({"move", "1", "--to", "main"});
  }
  fleet.ok({"cleanup", "--now"});
  require_same(read_table_contents(fleet["main"], "samples"), samples);
  ledger.wait_for_writes();
  ledger.require_intact(fleet["main"]);
  CHECK(fleet["s1"].count("samples") == 0);
  CHECK(fleet.find_leaked_objects() == "");
}

}  // namespace pgreshard::test
