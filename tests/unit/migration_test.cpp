#include <catch2/catch.hpp>

#include "core/config/config_file.hpp"
#include "core/directory/directory.hpp"
#include "core/directory/routes/routes.hpp"
#include "tests/support/fleet.hpp"
#include "tests/support/ledger.hpp"

namespace pgreshard {

TEST_CASE("the next release migrates this one's directory, wholly or not at all") {
  const test::Fleet fleet({.schema = test::make_ledger_schema()});
  fleet.ok({"install"});
  fleet.ok({"move", "1", "--to", "s1"});
  const Config config = read_config(fleet.directory() / "pgreshard.yaml");
  const std::string marked = "SELECT count(*) FROM pgreshard.tenant_routes WHERE added = 7";

  Migrations next = get_released_migrations();
  next.push_back({"ALTER TABLE pgreshard.tenant_routes ADD added int DEFAULT 7", "SELECT 1 / 0"});
  Directory directory(config, next);
  CHECK(directory.has_older_format());
  CHECK_THROWS_WITH(directory.installation(), Catch::Contains("run `pgreshard install`"));
  CHECK_THROWS_WITH(directory.install(), Catch::Contains("division by zero"));
  CHECK(fleet["main"].admin().sqlstate(marked) == "42703");
  CHECK(fleet.json({"route", "1"})["write"] == "s1");

  next.back().pop_back();
  directory.install();
  directory.install();
  CHECK(fleet["main"].number(marked) == 3);
  CHECK(find_routes(directory, {{"1"}}).front().write == "s1");
  CHECK(fleet.expect(1, {"route", "1"}).has_problem("format.newer"));
}

}  // namespace pgreshard
