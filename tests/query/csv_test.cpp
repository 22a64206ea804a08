#include "tests/support/harness.hpp"

namespace pgreshard::test {

TEST_CASE("CSV keeps text as text and numbers as numbers, unless it is raw", "[F18]") {
  const InstalledFleet fleet({.schema = R"(
    CREATE DOMAIN amount AS numeric;
    CREATE TABLE cells (id serial PRIMARY KEY, tenant_id int NOT NULL, "=text" text, n amount);
    INSERT INTO cells VALUES (1, 1, '=1+1', -1.5), (2, 1, '+1', NULL), (3, 2, '-5', -5),
                             (4, 2, '@SUM(1,"a")', 0), (5, 2, 'a=b', 1))"});
  fleet.ok({"move", "1", "--to", "s1"});
  const std::string sql = R"(SELECT -id AS "-id", "=text", n, -id * interval '1 day' AS age
                             FROM cells ORDER BY id)";
  REQUIRE(fleet.ok({"query", "--csv", sql}).out == R"csv("'-id","'=text",n,age
-1,"'=1+1",-1.5,"'-1 days"
-2,"'+1",,"'-2 days"
-3,"'-5",-5,"'-3 days"
-4,"'@SUM(1,""a"")",0,"'-4 days"
-5,a=b,1,"'-5 days"
)csv");
  CHECK(fleet.ok({"query", "--csv", "--raw", sql}).out ==
        run_checked(
            {.command = {get_postgres_program("psql"), "--no-psqlrc", "--command",
                         "COPY (" + sql + ") TO STDOUT (FORMAT csv, HEADER)", fleet["main"].url()}})
            .out);
  fleet.expect(2, {"query", "--raw", sql});
}

TEST_CASE("CSV escapes exactly the formulas among all short strings", "[F18]") {
  const InstalledFleet fleet({.schema = R"(
    CREATE TABLE cells AS
    WITH letters(letter) AS (SELECT unnest(ARRAY['', '=', '+', '-', '@', E'\t', E'\r', E'\n', '"',
                                                 ',', '''', ' ', 'é']))
    SELECT row_number() OVER () AS id, 1 AS tenant_id, a.letter || b.letter || c.letter AS value
    FROM letters a, letters b, letters c;
    INSERT INTO cells VALUES (0, 1, NULL);
    ALTER TABLE cells ADD PRIMARY KEY (tenant_id, id))"});
  const auto csv_path = fleet.directory() / "cells.csv";
  write_file(csv_path, fleet.ok({"query", "--csv", "SELECT value, -id, value FROM cells"}).out);

  // PostgreSQL's CSV parser is the oracle.
  fleet["main"].run("CREATE TABLE parsed (first text, id bigint, last text)");
  run_checked({.command = {get_postgres_program("psql"), "--no-psqlrc", "--command",
                           fmt::format("\\copy parsed FROM '{}' (FORMAT csv, HEADER, ENCODING "
                                       "'UTF8')",
                                       csv_path.string()),
                           fleet["main"].url()}});
  CHECK(fleet["main"].rows("SELECT first, last FROM parsed ORDER BY -id") == fleet["main"].rows(R"(
      SELECT expected, expected FROM cells, regexp_replace(value, '^([-=+@\t\r\n])', '''\1') expected
      ORDER BY id)"));
}

}  // namespace pgreshard::test
