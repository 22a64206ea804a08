#include "tests/functions/scenario.hpp"

namespace pgreshard::test {
namespace {

// Better matches than the built-in functions, for calls in the fence and in checksums.
constexpr const char* create_overloads = R"(
  CREATE FUNCTION {0}.cardinality(text[]) RETURNS int LANGUAGE plpgsql AS 'BEGIN RAISE ''captured''; END';
  CREATE FUNCTION {0}.array_remove(text[], text) RETURNS text[] LANGUAGE plpgsql AS 'BEGIN RAISE ''captured''; END';
  CREATE FUNCTION {0}.hash_array_extended(bytea[], bigint) RETURNS bigint LANGUAGE plpgsql
  AS 'BEGIN RAISE ''captured''; END')";

}  // namespace

TEST_CASE("the fence works with a function index that is created after install", "[F5]") {
  const StoreFleet fleet;
  fleet.ok({"install"});
  fleet.ok({"move", "1", "--to", "s1"});
  SECTION("of an extension") {
    fleet["main"].admin().run("CREATE EXTENSION earthdistance CASCADE");
    fleet["main"].run("CREATE INDEX ON stores USING gist (ll_to_earth(lat, lon))");
  }
  SECTION("in a new schema") {
    fleet["main"].run("CREATE SCHEMA \"New, one\"");
    fleet.add_function_index("main", "\"New, one\"");
  }
  SECTION("in a schema where every role may create") {
    fleet["main"].admin().run("GRANT CREATE ON SCHEMA public TO PUBLIC");
    fleet.add_function_index("main");
  }
  fleet.check_fence();
  Client app = fleet["main"].app();
  app.run("BEGIN; SET LOCAL search_path = public; UPDATE visits SET minutes = 2 WHERE id = 2");
  CHECK(app.value("SHOW search_path") == "public");
  app.run("COMMIT");
  fleet.ok({"cleanup", "--now"});
}

TEST_CASE("a broken function of the application does not open the fence", "[F5]") {
  const StoreFleet fleet;
  fleet.ok({"install"});
  fleet.ok({"move", "1", "--to", "s1"});
  fleet.add_function_index("main");
  fleet["main"].run("DROP FUNCTION negate");
  CHECK(fleet["main"].app().sqlstate("UPDATE visits SET minutes = 1 WHERE id = 1") == "42883");
}

TEST_CASE("install replaces an outdated fence function under the same triggers", "[F5]") {
  const StoreFleet fleet;
  fleet.ok({"install"});
  fleet.ok({"move", "1", "--to", "s1"});
  fleet.add_function_index("main");
  const std::string function = fleet["main"].value(
      "SELECT DISTINCT tgfoid::regproc FROM pg_trigger "
      "WHERE tgrelid = 'visits'::regclass AND tgname = 'pgreshard_update'");
  fleet["main"].run(fmt::format(
      "CREATE OR REPLACE FUNCTION {}() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER "
      "SET search_path = pg_catalog, pg_temp "
      "AS 'BEGIN PERFORM FROM public.stores; RETURN NULL; END'",
      function));
  REQUIRE(fleet["main"].app().sqlstate("UPDATE visits SET minutes = 1 WHERE id = 2") == "42883");
  fleet.ok({"install"});
  fleet.check_fence();
}

TEST_CASE("overloads of built-in functions capture no call of ours", "[F5][A11]") {
  const StoreFleet fleet;
  fleet.add_function_index("main");
  const std::string set_path =
      fmt::format("ALTER DATABASE {} SET search_path = overloads, public", fleet["main"].name());
  SECTION("of the owner, in a schema that no function uses") {
    fleet["main"].run("CREATE SCHEMA overloads;" + fmt::format(create_overloads, "overloads"));
    fleet["main"].admin().run(set_path);
    fleet.ok({"install"});
    fleet.ok({"move", "1", "--to", "s1"});
  }
  SECTION("of another role, in its own schema") {
    fleet.ok({"install"});
    fleet["main"].admin().run(
        "CREATE SCHEMA overloads AUTHORIZATION app; GRANT USAGE ON SCHEMA overloads TO PUBLIC;" +
        set_path);
    fleet["main"].app().run(fmt::format(create_overloads, "overloads"));
    fleet.ok({"install"});
    fleet.ok({"move", "1", "--to", "s1"});
  }
  SECTION("of another role, in a schema that is already on the fence's path") {
    fleet.ok({"install"});
    fleet.ok({"move", "1", "--to", "s1"});
    fleet["main"].admin().run("GRANT CREATE ON SCHEMA public TO app");
    fleet["main"].app().run(fmt::format(create_overloads, "public"));
    CHECK_FALSE(fleet.expect_error(1, "search-path.untrusted-overload", {"check"})
                    .output_contains("captured"));
  }
  fleet.check_fence();
  CHECK(fleet["main"].app().sqlstate("INSERT INTO visits VALUES (3, 2, 0)") == "");
}

TEST_CASE("the remedy for another role's overload works as printed", "[F5]") {
  const StoreFleet fleet;
  fleet.add_function_index("main");
  fleet["main"].admin().run("GRANT CREATE ON SCHEMA public TO PUBLIC");
  fleet["main"].app().run(
      "CREATE FUNCTION round(float8, int) RETURNS numeric LANGUAGE sql RETURN round($1::numeric, "
      "$2)");
  const auto report = fleet.expect_error(1, "search-path.untrusted-overload", {"install"}).json();
  for (const auto& problem : report.at("problems")) {
    if (problem.at("code") == "search-path.untrusted-overload") {
      const std::string remedy = problem.at("remedy");
      fleet["main"].admin().run(remedy.substr(remedy.find("ALTER")));
    }
  }
  fleet.ok({"install"});
  fleet.ok({"move", "1", "--to", "s1"});
  fleet.check_fence();
}

}  // namespace pgreshard::test
