#include "tests/support/harness.hpp"

namespace pgreshard::test {

// Its hexadecimal text form exceeds the server's allocation limit of 1 GB.
TEST_CASE("a bytea over 512 MB is written during a move", "[F15]") {
  const int tenant = GENERATE(2, 1);
  CAPTURE(tenant);
  const InstalledFleet fleet({.schema = R"(
    CREATE TABLE files (tenant_id int, id int, data bytea COMPRESSION lz4,
                        PRIMARY KEY (tenant_id, id));
    INSERT INTO files VALUES (1, 1, 'a'), (2, 1, 'b'))"});
  fleet.ok({"move", "1", "--to", "s1", "--until", "replay"});
  fleet["main"].run(fmt::format(
      "INSERT INTO files VALUES ({}, 2, textsend(repeat(repeat('x', 1048576), 513))), (1, 3, 'c')",
      tenant));

  fleet.ok({"move", "1", "--to", "s1"});

  CHECK(fleet["s1"].value("SELECT string_agg(length(data)::text, ',' ORDER BY id) FROM files") ==
        (tenant == 1 ? "1,537919488,1" : "1,1"));
}

}  // namespace pgreshard::test
