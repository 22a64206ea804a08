#pragma once

#include "tests/support/harness.hpp"

// What the tests of `query` share.
namespace pgreshard::test {

inline const char* const query_that_needs_views =
    "SELECT count(*) FROM orders WHERE total > (SELECT avg(total) FROM orders)";

/// What an administrator does once, so that `sql`, which needs the views, can be answered.
inline void allow_views(const Fleet& fleet, const std::string& sql) {
  Client admin = fleet[fleet.home()].admin();
  admin.run(
      "CREATE EXTENSION IF NOT EXISTS postgres_fdw SCHEMA pgreshard;"
      "GRANT USAGE ON FOREIGN DATA WRAPPER postgres_fdw TO reshard");
  REQUIRE(fleet.expect_problem(1, "postgres_fdw.password", {"query", sql})
              .output_contains("password_required"));
  for (const auto& server :
       admin.column("SELECT srvname FROM pg_user_mappings WHERE cardinality(umoptions) = 1")) {
    admin.run(fmt::format(
        "ALTER USER MAPPING FOR reshard SERVER {} OPTIONS (ADD password_required 'false')",
        server));
  }
}

/// shop.sql on a fleet, and on one database that is never sharded.
struct QueriedShop : InstalledFleet {
  Database whole;

  explicit QueriedShop(const std::vector<ShardPlan>& shards = {{"main"}, {"s1"}})
      : InstalledFleet({.schema = read_file(get_source_path("tests/query/shop.sql")),
                        .config = R"(
tenant: {table: tenants, column: tenant_id}
tables: {countries: reference, users: {local: copy_referenced}, migrations: {local: seed},
         jobs: local, notes: {via: orders}, products: {column: tenant_id, nulls: reference}}
accept: {differences: [locale]})",
                        .shards = shards}) {
    whole.run(read_file(get_source_path("tests/query/shop.sql")));
  }

  /// Compares the text, so the digits of each number count.
  void check_answer(const std::string& sql, const std::string& way) const {
    const Outcome outcome = run({"query", "--json", sql});
    const std::string rows = whole.value(
        fmt::format("SELECT coalesce(string_agg(row_to_json(q)::text, E',\\n '), '') FROM ({}\n) q",
                    sql.substr(0, sql.find(';'))));
    CHECK(outcome.out == "[" + rows + "]\n");
    CHECK_THAT(outcome.err, Catch::Contains("way: " + way));
  }
};

}  // namespace pgreshard::test
