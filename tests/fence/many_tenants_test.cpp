#include "tests/fence/scenario.hpp"

namespace pgreshard::test {
namespace {

// The even tenants from 2 to 6000 live on s1.
void assign_even_tenants(const Fleet& fleet, const std::string& id_expression) {
  for (const auto& [shard, state] : {std::pair{"main", "away"}, {"s1", "open"}}) {
    fleet[shard].owner().run(
        fmt::format("SELECT pgreshard.set_guards(array_agg(({})::text), '{{none}}', '{}', 1, "
                    "'s1', 1) FROM generate_series(2, 6000, 2) n",
                    id_expression, state));
  }
}

constexpr const char* fence_versions =
    "SELECT proname || xmin FROM pg_proc WHERE pronamespace = 'pgreshard'::regnamespace ORDER BY 1";

}  // namespace

TEST_CASE("a fence with thousands of tenants is exact, and a change replaces a part of it") {
  const auto [type, id_expression] = GENERATE(table<std::string, std::string>(
      {{"bigint", "n"}, {"uuid", "md5(n::text)::uuid"}, {"text", R"('it''s \%s ' || n)"}}));
  const InstalledFleet fleet(
      {.schema = "CREATE TABLE orders (tenant_id " + type + " NOT NULL, id serial PRIMARY KEY)"});
  assign_even_tenants(fleet, id_expression);
  const std::string find_accepted = fmt::format(R"(
      CREATE FUNCTION pg_temp.accepts(n int) RETURNS boolean LANGUAGE plpgsql AS $$
      BEGIN
        INSERT INTO orders VALUES ({}, -n);
        RAISE no_data_found;
      EXCEPTION WHEN no_data_found THEN RETURN true;
                WHEN SQLSTATE 'RS001' THEN RETURN false;
      END $$;
      SELECT count(*) FILTER (WHERE n % 2 = 0), count(*) FILTER (WHERE n % 2 = 1)
      FROM generate_series(1, 1000) n WHERE pg_temp.accepts(n))",
                                                id_expression);
  Client app = fleet["main"].app();
  CHECK(app.rows(find_accepted) == Rows{{"0", "500"}});
  CHECK(fleet["s1"].app().rows(find_accepted) == Rows{{"500", "0"}});

  // A session that has planned every branch must see the change.
  const auto versions = fleet["main"].owner().column(fence_versions);
  fleet.ok({"place", app.value(fmt::format("SELECT {} FROM (SELECT 7) t(n)", id_expression)),
            "--to", "s1"});
  CHECK(app.rows("SELECT pg_temp.accepts(7), pg_temp.accepts(9)") == Rows{{"f", "t"}});
  const auto replaced = std::ranges::count_if(
      fleet["main"].owner().column(fence_versions),
      [&](const std::string& version) { return !std::ranges::contains(versions, version); });
  CHECK(replaced == 1);
  CHECK(fleet["main"].count("pg_proc", "proname ^@ 'fenced_tenants_'") == 2);

  fleet.ok({"install"});
  CHECK(app.rows("SELECT pg_temp.accepts(7), pg_temp.accepts(9)") == Rows{{"f", "t"}});
}

TEST_CASE("a write of ours for many tenants locks one row, and still keeps each guard shut",
          "[E11]") {
  const InstalledLedger fleet;
  Client writer = fleet["s1"].owner();
  const std::string tenants = "ARRAY(SELECT generate_series(101, 200)::text)";
  writer.run("INSERT INTO pgreshard.copies VALUES (1, 1); SELECT pgreshard.set_guards(" + tenants +
             ", '{none}', 'arriving', 1, 'main', 0)");
  const std::string begin_write = "SELECT pgreshard.begin_write(1, 1, 'replay', " + tenants + ")";
  const std::string open_guard = "SELECT pgreshard.open_guards('{150}', 1, 's1')";

  for (const bool is_first : {true, false}) {
    writer.run("BEGIN;" + begin_write);
    CHECK(fleet["s1"].owner().sqlstate("SELECT FROM pgreshard.guards FOR UPDATE NOWAIT") ==
          (is_first ? "55P03" : ""));
    CHECK(fleet["s1"].owner().sqlstate("SET lock_timeout = '20ms';" + open_guard) == "55P03");
    writer.run("COMMIT");
  }
  CHECK(fleet["s1"].owner().value(open_guard) == "1");
  CHECK(writer.sqlstate(begin_write) == "RS003");
  CHECK(fleet["s1"].count("pgreshard.write_scopes") == 0);
}

}  // namespace pgreshard::test
