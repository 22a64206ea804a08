#include "tests/shards/remedies.hpp"

namespace pgreshard::test {

TEST_CASE("pg_partman keeps creating partitions on a new shard", "[I2][I10]") {
  const Fleet fleet({.schema = R"(
      CREATE TABLE events (tenant_id int, at timestamptz NOT NULL, PRIMARY KEY (tenant_id, at))
        PARTITION BY RANGE (at))",
                     .config = R"(
tenant: {column: tenant_id}
tables: {partman.template_public_events: local}
)"});
  fleet["main"].admin().run(R"(
      CREATE SCHEMA partman; CREATE EXTENSION pg_partman SCHEMA partman;
      GRANT ALL ON SCHEMA partman TO reshard; GRANT USAGE ON SCHEMA partman TO app;
      GRANT ALL ON ALL TABLES IN SCHEMA partman TO reshard;
      GRANT SELECT ON partman.part_config TO app)");
  fleet["main"].run(R"(
      SELECT partman.create_parent('public.events', 'at', 'native', 'monthly');
      INSERT INTO events VALUES (1, now()), (2, now()))");

  require_and_paste(fleet, {"extensions"});
  require_and_paste(fleet, {"rights", "differences.grant", "differences.unreadable"});
  require_and_paste(fleet, {"differences.extension-data"});
  fleet["s1"].admin().run("GRANT ALL ON ALL TABLES IN SCHEMA partman TO reshard");
  fleet.ok({"check"});
  fleet.ok({"install"});
  fleet.ok({"move", "1", "--to", "s1"});

  const auto count_partitions = [&] { return fleet["s1"].count("pg_partition_tree('events')"); };
  const std::int64_t partition_count = count_partitions();
  fleet["main"].run("UPDATE partman.part_config SET premake = 8");
  CHECK_FALSE(fleet.expect(1, {"check"}).output_contains("premake"));
  CHECK_FALSE(fleet.ok({"install"}).output_contains("=(public.events)"));  // a duplicate key
  require_and_paste(fleet, {"differences.extension-data"});
  fleet.ok({"install"});
  fleet.ok({"check"});
  fleet["s1"].run("SELECT partman.run_maintenance()");
  CHECK(count_partitions() > partition_count);
}

}  // namespace pgreshard::test
