#include "tests/support/harness.hpp"

namespace pgreshard::test {
namespace {

// `change` is replayed. `damage` is then done to the copy, and must be reported as `finding`.
void move_with_repair(const Fleet& fleet, const std::string& change, const std::string& damage,
                      const std::string& finding) {
  fleet.ok({"install"});
  fleet.ok({"move", "1", "--to", "s1", "--until", "replay"});
  fleet["main"].run(change);
  fleet["s1"].admin().run("SET session_replication_role = replica;" + damage);
  CHECK(fleet.expect_problem(1, "difference", {"verify", "1"}).output_contains(finding));
  fleet.ok({"verify", "1", "--repair"});
  fleet.ok({"move", "1", "--to", "s1"});
}

}  // namespace

TEST_CASE("values of 100 MB", "[B6]") {
  const InstalledFleet fleet({.schema = R"(
    CREATE TABLE files (tenant_id int, id int, body text COMPRESSION lz4, data bytea COMPRESSION lz4,
                        PRIMARY KEY (tenant_id, id));
    INSERT INTO files VALUES (1, 1, repeat(repeat('0123456789', 1000), 10500), NULL))"});
  fleet.ok({"move", "1", "--to", "s1", "--until", "replay"});
  fleet["main"].run("INSERT INTO files SELECT 1, 2, NULL, textsend(body) FROM files");
  fleet.ok({"move", "1", "--to", "s1"});
  const std::string digests = "SELECT md5(body), md5(data) FROM files ORDER BY id";
  CHECK(fleet["s1"].rows(digests) == fleet["main"].rows(digests));
  CHECK(fleet["s1"].count("files", "coalesce(octet_length(body), length(data)) = 105000000") == 2);
}

TEST_CASE("a table of 1,000 columns", "[B6]") {
  const std::vector<std::string> types{"int", "text", "numeric", "bigint NOT NULL"};
  std::string columns;
  std::string values;
  for (std::size_t i = 0; i < 1000; ++i) {
    columns += fmt::format(", c{} {}", i, types[i % types.size()]);
    values += fmt::format(", {}", i);
  }
  const Fleet fleet(
      {.schema =
           fmt::format("CREATE TABLE wide (tenant_id int, id int{0}, PRIMARY KEY (tenant_id, id));"
                       "INSERT INTO wide VALUES (1, 1{1}), (1, 2{1}), (2, 1{1})",
                       columns, values)});
  move_with_repair(
      fleet, "UPDATE wide SET c998 = 0 WHERE id = 1; INSERT INTO wide VALUES (1, 3" + values + ")",
      "UPDATE wide SET c999 = 0 WHERE id = 2", "(1, 2) changed in c999");
  require_same_rows(fleet["main"], fleet["s1"], {"wide"}, "tenant_id = 1");
}

TEST_CASE("1,000 tables", "[B6]") {
  const Fleet fleet({.schema = ""});
  Client owner = fleet["main"].owner();
  std::string all_rows;
  for (int i = 0; i < 1000; ++i) {
    owner.run(
        fmt::format("CREATE TABLE t{0} (tenant_id int PRIMARY KEY, v int); INSERT INTO t{0} VALUES "
                    "(1, {0}), (2, 0)",
                    i));
    all_rows +=
        fmt::format("{}SELECT v FROM t{} WHERE tenant_id = 1", i == 0 ? "" : " UNION ALL ", i);
  }
  move_with_repair(fleet, "UPDATE t7 SET v = -1", "DELETE FROM t987", "t987: differs");
  fleet.ok({"verify"});
  CHECK(fleet["s1"].rows(all_rows) == fleet["main"].rows(all_rows));
}

}  // namespace pgreshard::test
