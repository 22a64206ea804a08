#include <set>

#include "tests/support/harness.hpp"

namespace pgreshard::test {

TEST_CASE("install interleaves every sequence that can feed a row that moves", "[A15]") {
  const Fleet fleet({.schema = R"(
    CREATE SEQUENCE shared CACHE 50;
    CREATE SEQUENCE unowned;
    CREATE SEQUENCE falling INCREMENT -1;
    CREATE SEQUENCE blocks INCREMENT 10;
    CREATE SEQUENCE in_domain;
    CREATE SEQUENCE restored;
    CREATE SEQUENCE invoice_numbers;
    CREATE DOMAIN ticket AS int DEFAULT nextval('in_domain');
    CREATE TABLE a (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, tenant_id int NOT NULL,
                    s bigint DEFAULT nextval('shared'), f int DEFAULT nextval('falling'),
                    b int DEFAULT nextval('blocks'), t ticket, u int DEFAULT nextval('unowned'),
                    n int DEFAULT nextval('invoice_numbers'));
    CREATE TABLE b (id bigint PRIMARY KEY DEFAULT nextval('shared'), tenant_id int NOT NULL);
    CREATE TABLE jobs (id serial PRIMARY KEY);
    INSERT INTO a (tenant_id) SELECT 1 FROM generate_series(1, 100);
    SELECT setval('restored', 1001, false))",
                     .config = "tenant: {column: tenant_id}\ntables: {jobs: local}\n"
                               "sequences: {stride: 4, keep: [invoice_numbers],"
                               "  space: [unowned, falling, blocks, in_domain, restored]}",
                     .shards = {{"main"}, {"s1"}, {"s2"}}});
  // A session that has cached values from before the spacing.
  Client early = fleet["main"].app();
  early.run("SELECT nextval('shared')");
  fleet.ok({"install"});

  for (const std::string sequence :
       {"a_id_seq", "shared", "unowned", "falling", "blocks", "in_domain", "restored"}) {
    CAPTURE(sequence);
    const auto draw =
        fmt::format("SELECT abs(nextval('{}')) FROM generate_series(1, 200)", sequence);
    std::set<std::int64_t> drawn;
    for (const auto& values : {early.column(draw), fleet["main"].app().column(draw),
                               fleet["s1"].app().column(draw), fleet["s2"].app().column(draw)}) {
      for (const auto& value : values) drawn.insert(std::stoll(value));
    }
    CHECK(drawn.size() == 800);
    CHECK(*drawn.begin() > (sequence == "restored" ? 1000 : 100));
    if (sequence == "blocks") {
      const auto overlap = [](auto low, auto high) { return high - low < 10; };
      CHECK(std::ranges::adjacent_find(drawn, overlap) == drawn.end());
    }
  }
  CHECK(early.number("SELECT nextval('invoice_numbers')") == 101);
  CHECK(early.number("SELECT nextval('jobs_id_seq')") == 1);
}

}  // namespace pgreshard::test
