#include "tests/sequences/helpers.hpp"

namespace pgreshard::test {
namespace {

FleetPlan make_range_plan(const std::string& options, const std::string& type = "bigint") {
  return {.schema = fmt::format(R"(
            CREATE SEQUENCE ids {};
            CREATE TABLE notes (id {} PRIMARY KEY DEFAULT nextval('ids'), tenant_id int NOT NULL);
            INSERT INTO notes (tenant_id) VALUES (1), (2))",
                                options, type),
          .config = tenant_section + "sequences: {range: [ids]}"};
}

}  // namespace

TEST_CASE("ranges stay disjoint through a cutover, a rollback and a new shard", "[F4]") {
  const auto [options, type, step] = GENERATE(table<std::string, std::string, int>(
      {{"INCREMENT 50 CACHE 5", "bigint", 50}, {"AS integer INCREMENT -3", "integer", -3}}));
  CAPTURE(options);
  Fleet fleet(make_range_plan(options, type));
  DrawLog log("ids", std::abs(step));
  const std::int64_t first = log.draw(fleet["main"]);
  const auto insert_note = [&](const std::string& shard) {
    return fleet[shard].app().sqlstate("INSERT INTO notes (tenant_id) VALUES (1)");
  };

  fleet.ok({"install"});
  CHECK(log.draw(fleet["main"]) == first + std::int64_t{20} * step);
  log.draw(fleet["s1"]);
  fleet.ok({"move", "1", "--to", "s1"});
  CHECK(insert_note("s1").empty());
  log.draw(fleet["s1"]);
  fleet.ok({"rollback", "1"});
  CHECK(insert_note("main").empty());
  fleet.add_shard({"s2"});
  fleet.ok({"install"});

  for (const std::string shard : {"main", "s1", "s2"}) {
    CHECK(get_step(fleet[shard], "ids") == step);
    CHECK(std::abs(log.draw(fleet[shard])) < std::int64_t{1} << 53);
    // Its last block, which must not touch the first of the next shard.
    fleet[shard].run(fmt::format(
        "SELECT setval('ids', {} - seqincrement) FROM pg_sequence WHERE seqrelid = 'ids'::regclass",
        step > 0 ? "seqmax" : "seqmin"));
    log.draw(fleet[shard], 1);
    CHECK(fleet[shard].app().sqlstate("SELECT nextval('ids')") == "2200H");
  }
  CHECK(log.has_disjoint_blocks());

  fleet.expect_error(1, "sequences.headroom", {"verify"});
  fleet.ok({"install"});
  for (const std::string shard : {"main", "s1", "s2"}) log.draw(fleet[shard]);
  CHECK(log.has_disjoint_blocks());
  fleet.ok({"verify"});
}

TEST_CASE("verify finds a sequence that has left its range, and install repairs it", "[F4]") {
  const InstalledFleet fleet(make_range_plan(""));
  DrawLog log("ids", 1);
  log.draw(fleet["main"]);
  log.draw(fleet["s1"]);
  fleet["s1"].run("ALTER SEQUENCE ids NO MINVALUE START 1 RESTART");
  fleet.expect_error(1, "sequences.not-installed", {"verify"});
  fleet.ok({"install"});
  log.draw(fleet["main"]);
  log.draw(fleet["s1"]);
  CHECK(log.has_disjoint_blocks());
  fleet.ok({"verify"});
}

TEST_CASE("a shard that is installed again does not repeat its range", "[F4]") {
  const InstalledFleet fleet(make_range_plan(""));
  DrawLog log("ids", 1);
  log.draw(fleet["s1"]);
  fleet.ok({"uninstall", "--shard", "s1"});
  fleet["s1"].run("DROP TABLE notes; DROP SEQUENCE ids");
  fleet.ok({"install"});
  log.draw(fleet["s1"]);
  log.draw(fleet["main"]);
  CHECK(log.has_disjoint_blocks());
}

TEST_CASE("a range needs room in the narrowest column", "[F4]") {
  Fleet fleet(make_range_plan("INCREMENT 50", "smallint"));
  fleet.expect_error(1, "sequences.headroom", {"install"});
  fleet["main"].run("ALTER TABLE notes ALTER id TYPE integer");
  fleet.ok({"install"});
  CHECK(fleet["s1"].number("SELECT nextval('ids')") < std::numeric_limits<std::int32_t>::max());
}

TEST_CASE("a change of strategy repeats no value, even if install is killed half way", "[F4]") {
  Fleet fleet(make_range_plan("INCREMENT 10"));
  DrawLog log("ids", 10);
  const auto draw_everywhere = [&] {
    log.draw(fleet["s1"], 100);
    log.draw(fleet["main"]);
  };
  fleet.configure(tenant_section + "sequences: {space: [ids]}");
  log.draw(fleet["main"]);
  fleet.ok({"install"});
  for (const std::string strategy : {"range", "space", "range"}) {
    CAPTURE(strategy);
    draw_everywhere();
    fleet.configure(tenant_section + "sequences: {" + strategy + ": [ids]}");
    fleet.kill_at("step-taken", {"install"});
    draw_everywhere();
    fleet.ok({"install"});
    draw_everywhere();
    CHECK(log.has_disjoint_blocks());
    CHECK(get_step(fleet["main"], "ids") == (strategy == "space" ? 320 : 10));
    fleet.ok({"verify"});
  }

  fleet.configure(tenant_section + "sequences: {keep: [ids]}\naccept: {unique_per_shard: all}");
  fleet.add_shard({"s2"});
  fleet.ok({"install"});
  for (const std::string shard : {"main", "s1", "s2"}) {
    CHECK(fleet[shard].number("SELECT nextval('ids')") >= log.get_maximum() + 10);
    CHECK(fleet[shard].rows("SELECT increment_by, min_value, max_value, start_value "
                            "FROM pg_sequences WHERE sequencename = 'ids'") ==
          Rows{{"10", "1", "9223372036854775807", "1"}});
  }
}

}  // namespace pgreshard::test
