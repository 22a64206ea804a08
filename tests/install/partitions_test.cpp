#include "tests/support/harness.hpp"

namespace pgreshard::test {
namespace {

constexpr const char* partitioned_schema = R"(
CREATE TABLE events (tenant_id int, day int, PRIMARY KEY (tenant_id, day)) PARTITION BY LIST (day);
DO $$ BEGIN FOR day IN 1..100 LOOP
  EXECUTE format('CREATE TABLE events_%1$s PARTITION OF events FOR VALUES IN (%1$s)', day);
END LOOP; END $$;
INSERT INTO events VALUES (1, 1), (2, 1);
CREATE TABLE ddl_log (transaction xid8, blocked_tables bigint);
)";

// Records for each statement how many tables its transaction keeps from being written.
constexpr const char* create_ddl_logger = R"(
CREATE FUNCTION pg_catalog.log_ddl() RETURNS event_trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO public.ddl_log
  SELECT pg_current_xact_id(), count(DISTINCT relation) FROM pg_locks JOIN pg_class c ON c.oid = relation
  WHERE pid = pg_backend_pid() AND mode IN ('ShareRowExclusiveLock', 'AccessExclusiveLock')
    AND relname LIKE 'events%';
END $$;
CREATE EVENT TRIGGER log_ddl ON ddl_command_end WHEN TAG IN ('CREATE TRIGGER', 'DROP TRIGGER')
  EXECUTE FUNCTION log_ddl();
ALTER EVENT TRIGGER log_ddl ENABLE ALWAYS;
)";

constexpr const char* partitioned_config =
    "tenant: {column: tenant_id}\ntables: {ddl_log: local}\naccept: {triggers: [log_ddl]}";

}  // namespace

TEST_CASE("a transaction that blocks many partitions changes only one trigger", "[F10]") {
  const Fleet fleet(
      {.schema = partitioned_schema, .config = partitioned_config, .shards = {{"main"}}});
  const Database& home = fleet["main"];
  home.admin().run(create_ddl_logger);
  const auto count_statements_under_wide_locks = [&](const std::string& command) {
    home.run("DELETE FROM ddl_log");
    fleet.ok({command});
    return home.admin().column(
        "SELECT count(*) FROM ddl_log GROUP BY transaction HAVING max(blocked_tables) > 16");
  };
  const std::vector<std::string> one_for_each_row_trigger{"1", "1", "1"};

  CHECK(count_statements_under_wide_locks("install") == one_for_each_row_trigger);
  CHECK(home.count("pg_trigger", "tgname LIKE 'pgreshard%'") == 4 * 101);
  home.run("ALTER TABLE events DISABLE TRIGGER pgreshard_update");
  CHECK(count_statements_under_wide_locks("install") == one_for_each_row_trigger);
  CHECK(count_statements_under_wide_locks("uninstall") == one_for_each_row_trigger);
  CHECK(home.count("pg_trigger", "tgname LIKE 'pgreshard%'") == 0);
}

TEST_CASE("a fence that was installed in several transactions is whole or refused", "[F10]") {
  const Fleet fleet({.schema = partitioned_schema, .config = partitioned_config});
  fleet.kill_at("schema-change-committed", {"install"}, 2);
  fleet.expect_error(1, "fences", {"move", "1", "--to", "s1"});

  fleet.ok({"install"});
  fleet.ok({"move", "1", "--to", "s1"});
  fleet["main"].run("CREATE TABLE events_101 PARTITION OF events FOR VALUES IN (101)");

  for (const char* write : {"INSERT INTO events_101 VALUES (1, 101)", "DELETE FROM events_1",
                            "UPDATE events SET day = 2", "TRUNCATE events_100"}) {
    CHECK(fleet["main"].app().sqlstate(write) == "RS001");
  }
}

}  // namespace pgreshard::test
