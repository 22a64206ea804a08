#include "tests/functions/scenario.hpp"

namespace pgreshard::test {

TEST_CASE("an index function whose callee is in two schemas is refused until it is pinned",
          "[F5]") {
  const StoreFleet fleet;
  fleet["main"].run("CREATE SCHEMA app; GRANT USAGE ON SCHEMA app TO app");
  fleet.add_function_index("main", "app");
  fleet.ok({"check"});
  fleet["main"].run(
      "CREATE FUNCTION public.negate(n int) RETURNS int LANGUAGE sql IMMUTABLE RETURN n");
  const Outcome refused = fleet.expect_error(1, "search-path.ambiguous-function", {"install"});

  const std::string remedy = refused.json().at("problems").at(0).at("remedy");
  fleet["main"].run(remedy.substr(remedy.find("ALTER FUNCTION")));
  fleet.ok({"install"});
  fleet.ok({"move", "1", "--to", "s1"});
  Client application = fleet["s1"].app();
  application.run("SET search_path = app, public; SET enable_seqscan = off");
  CHECK(application.number("SELECT count(*) FROM stores WHERE sort_key(id) = -1") == 1);
}

}  // namespace pgreshard::test
