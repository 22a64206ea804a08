#include "tests/shards/remedies.hpp"

namespace pgreshard::test {
namespace {

constexpr const char* kItemsSchema = R"(
CREATE TABLE items (tenant_id int, id serial, PRIMARY KEY (tenant_id, id));
INSERT INTO items (tenant_id) VALUES (1), (2);
)";

}  // namespace

TEST_CASE("after the remedies of check, install and a move succeed", "[I10]") {
  Server home_server;
  Server shard_server;
  const Fleet fleet(
      {.schema = kItemsSchema, .shards = {{"main", "", &home_server}, {"s1", "", &shard_server}}});
  fleet["main"].admin().run(R"(
      CREATE ROLE shop_owner ROLE reshard; CREATE ROLE analyst;
      ALTER TABLE items OWNER TO shop_owner; GRANT SELECT ON items TO analyst;
      CREATE SCHEMA extensions; GRANT USAGE ON SCHEMA extensions TO PUBLIC;
      CREATE EXTENSION citext SCHEMA extensions VERSION '1.4';
      CREATE EXTENSION pg_stat_statements SCHEMA extensions;
      ALTER TABLE items ADD name extensions.citext;
      CREATE SCHEMA billing; GRANT USAGE ON SCHEMA billing TO shop_owner;
      CREATE TABLE billing.invoices (tenant_id int PRIMARY KEY);
      ALTER TABLE billing.invoices OWNER TO shop_owner;
      CREATE FUNCTION get_answer() RETURNS int LANGUAGE sql RETURN 42;
      REVOKE EXECUTE ON FUNCTION pg_export_snapshot FROM PUBLIC)");

  require_and_paste(fleet, {"differences.role", "extensions", "rights"});
  // The schemas that now exist have privileges to compare.
  require_and_paste(fleet, {"differences.grant"});
  fleet.ok({"check"});
  CHECK(fleet["s1"].count("pg_class", "relname = 'items'") == 0);
  fleet.ok({"install"});
  CHECK(fleet["s1"].value("SELECT extversion FROM pg_extension WHERE extname = 'citext'") == "1.4");
  require_and_paste(fleet, {"differences.owner"});
  fleet.ok({"move", "1", "--to", "s1"});
  require_same_rows(fleet["main"], fleet["s1"], {"items"}, "tenant_id = 1");
}

TEST_CASE("check runs pg_dump, and tries its output on an empty shard", "[I10]") {
  const Fleet fleet({.schema = kItemsSchema});
  const auto programs = create_temp_directory();
  const auto check_with_programs = [&] {
    const Outcome outcome = fleet.run({"check", "--json"}, {{"PATH", programs}});
    CHECK(outcome.code == 1);
    return outcome.get_error_codes();
  };
  CHECK(check_with_programs() == std::set<std::string>{"program.cannot-run"});
  // Debian 12 has no pg_dump that is older than its server.
  write_file(programs / "pg_dump", "#!/bin/sh\necho 'server version mismatch' >&2\nexit 1\n");
  std::filesystem::permissions(programs / "pg_dump", std::filesystem::perms::owner_all);
  CHECK(check_with_programs() == std::set<std::string>{"program.failed"});

  fleet["s1"].run("CREATE TYPE items AS ENUM ()");
  fleet.expect_error(1, "schema", {"check"});
}

}  // namespace pgreshard::test
