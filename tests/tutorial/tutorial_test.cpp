#include "tests/support/harness.hpp"
#include "tests/support/manual.hpp"

namespace pgreshard::test {
namespace {

Fleet make_rails_fleet(const std::vector<ShardPlan>& shards) {
  return Fleet({.schema = read_file(get_source_path("examples/rails/schema.sql")) +
                          read_file(get_source_path("examples/rails/data.sql")),
                .shards = shards});
}

}  // namespace

TEST_CASE("the tutorial's commands work as they are written") {
  const Fleet fleet = make_rails_fleet({{"main"}, {"s1"}});
  const Outcome outcome =
      follow_page("docs/tutorial.md", {{"MAIN", fleet["main"].url()}, {"S1", fleet["s1"].url()}});
  INFO(outcome);

  CHECK(outcome.output_contains(" Written on s1\n(1 row)"));  // on main, after the rollback
  CHECK(fleet["main"].count("projects", "account_id = 2") == 0);
  CHECK(fleet["s1"].count("projects", "account_id = 2") == 5);
  CHECK(fleet.find_leaked_objects() == "");
}

TEST_CASE("the resharding guide's commands work as they are written") {
  const Fleet fleet = make_rails_fleet({{"main"}, {"s1"}, {"s2"}});
  const Outcome outcome = follow_page(
      "docs/resharding.md",
      {{"MAIN", fleet["main"].url()}, {"S1", fleet["s1"].url()}, {"S2", fleet["s2"].url()}});
  INFO(outcome);

  CHECK(outcome.output_contains("now served by s2"));
  CHECK(fleet["s2"].count("tasks") == 0);
  CHECK(fleet["s2"].count("pg_namespace", "nspname = 'pgreshard'") == 0);
  CHECK(fleet["s1"].count("tasks") >= 160);
  CHECK(fleet["main"].count("tasks") + fleet["s1"].count("tasks") == 400);
  CHECK(fleet.find_leaked_objects() == "");
}

TEST_CASE("the events example splits its largest customer, and reports over all of them") {
  const Fleet fleet({.shards = {{"main"}, {"s1"}, {"s2"}}});
  const std::string page = "examples/events/README.md";
  const Outcome outcome = follow_page(
      page, {{"MAIN", fleet["main"].url()}, {"S1", fleet["s1"].url()}, {"S2", fleet["s2"].url()}});
  INFO(outcome);

  const std::string text = read_file(get_source_path(page));
  const std::size_t report = text.find("month,events");
  CHECK(outcome.output_contains(text.substr(report, text.find("```", report) - report)));
  std::int64_t events = 0;
  for (const char* shard : {"main", "s1", "s2"}) {
    CHECK(fleet[shard].count("events", "customer_id = 1") > 2000);
    CHECK(fleet[shard].count("event_types", "customer_id = 1") == 2);
    events += fleet[shard].count("events");
  }
  CHECK(events == 9000 + 4 * 450);
}

}  // namespace pgreshard::test
