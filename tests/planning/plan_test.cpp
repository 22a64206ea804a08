#include "tests/support/harness.hpp"

namespace pgreshard::test {
namespace {

// Tenant N has N * 200 rows.
const std::string stepped_schema = R"(
  CREATE TABLE items (id bigserial PRIMARY KEY, tenant_id int NOT NULL,
                      source bigint REFERENCES items, body text);
  INSERT INTO items (tenant_id, body)
  SELECT t, repeat('x', 100) FROM generate_series(1, 8) t, generate_series(1, t * 200);)";

std::map<std::string, std::string> get_destinations(const nlohmann::json& plan) {
  std::map<std::string, std::string> destinations;
  for (const auto& move : plan.at("moves")) {
    for (const std::string tenant : move.at("tenants")) destinations[tenant] = move.at("to");
  }
  return destinations;
}

}  // namespace

TEST_CASE("a plan follows --order and --limit, and shows the load as bars") {
  const Fleet fleet({.schema = stepped_schema});
  using Moves = std::map<std::string, std::string>;
  const auto drain = [&](const std::string& order) {
    return get_destinations(
        fleet.json({"plan", "--drain", "main", "--limit", "2", "--order", order}));
  };
  CHECK(drain("smallest") == Moves{{"1", "s1"}, {"2", "s1"}});
  CHECK(drain("largest") == Moves{{"7", "s1"}, {"8", "s1"}});
  CHECK_THAT(fleet.ok({"plan"}).out, Catch::Contains(" " + std::string(30, '#') + "\n") &&
                                         Catch::Contains(" " + std::string(15, '#') + "\n") &&
                                         Catch::Contains("roughly"));
  fleet.expect(2, {"plan", "-o", "pgreshard.yaml"});
}

TEST_CASE("a plan keeps tenants that point at each other together, and so does apply", "[A5]") {
  const Fleet fleet({.schema = stepped_schema + "UPDATE items SET source = 1 WHERE tenant_id = 3",
                     .config = "tenant: {column: tenant_id}\nmove: {wave_tenants: 1}",
                     .shards = {{"main"}, {"s1", "", nullptr, "dedicated: ['03']"}}});
  const auto plan = fleet.json({"plan", "-o", "plan.yaml"});
  CHECK(get_destinations(plan) == std::map<std::string, std::string>{{"1", "s1"}, {"3", "s1"}});
  fleet.ok({"install"});
  fleet.ok({"apply", "plan.yaml"});
  require_same_rows(fleet["main"], fleet["s1"], {"items"}, "tenant_id IN (1, 3)");
  CHECK(fleet.json({"plan"}).at("tenants_to_move") == 0);
}

TEST_CASE("a new tenant is placed where a plan would put it") {
  const std::string rule = GENERATE("rule: balanced", "rule: hash",
                                    "rule: ranges, ranges: [{from: 1, shard: main}, "
                                    "{from: 21, shard: s1}]");
  CAPTURE(rule);
  const Fleet fleet({.schema = stepped_schema,
                     .config = "tenant: {column: tenant_id}\nplacement: {" + rule + "}"});
  fleet.ok({"install"});
  for (const std::string tenant : {"20", "23"}) {
    const std::string shard = fleet.json({"place", tenant}).at("shard");
    const std::string insert = "INSERT INTO items (tenant_id) VALUES (" + tenant + ")";
    CHECK(fleet[shard].app().sqlstate(insert) == "");
    CHECK(fleet[shard == "s1" ? "main" : "s1"].app().sqlstate(insert) == "RS001");
    CHECK(fleet.json({"place", tenant}).at("shard") == shard);
    CHECK_FALSE(get_destinations(fleet.json({"plan"})).contains(tenant));
  }
  CHECK(fleet["s1"].count("items") > 0);
  fleet.expect_problem(1, "place.has-rows", {"place", "1", "--to", "s1"});
}

TEST_CASE("a place that is killed can be run again", "[E7]") {
  const Fleet fleet({.schema = stepped_schema});
  fleet.ok({"install"});
  int tenant = 20;
  for (const std::string point : {"armed", "cutover-closed", "cutover-routed", "cutover-opened"}) {
    CAPTURE(point);
    const Arguments place{"place", std::to_string(++tenant), "--to", "s1"};
    fleet.kill_at(point, place);
    fleet.ok(place);
    const std::string insert = fmt::format("INSERT INTO items (tenant_id) VALUES ({})", tenant);
    CHECK(fleet["s1"].app().sqlstate(insert) == "");
    CHECK(fleet["main"].app().sqlstate(insert) == "RS001");
  }
}

TEST_CASE("a drain leaves other shards alone, and --limit fills no shard past its capacity") {
  const Fleet fleet(
      {.schema = stepped_schema,
       .shards = {{"main"}, {"s1", "", nullptr, "capacity: 350kB, dedicated: ['8']"}, {"s2"}}});
  fleet.ok({"install"});
  CHECK(get_destinations(fleet.json({"plan", "--drain", "s2"})).empty());

  fleet.ok({"move", "7", "--to", "s1"});
  CHECK(get_destinations(fleet.json({"plan"})).at("8") == "s1");
  CHECK(fleet.expect(1, {"plan", "--order", "largest", "--limit", "1"})
            .has_problem("capacity.exceeded"));
}

}  // namespace pgreshard::test
