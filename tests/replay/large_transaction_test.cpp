#include <fstream>

#include "tests/replay/replayed.hpp"

namespace pgreshard::test {

TEST_CASE("one transaction of five million rows arrives whole, in bounded memory", "[C9]") {
  const Replayed fleet(
      "CREATE TABLE ticks (tenant_id int NOT NULL, id int PRIMARY KEY);"
      "INSERT INTO ticks VALUES (1, 0)");
  fleet.catch_up();
  fleet.write("INSERT INTO ticks SELECT 1, generate_series(1, 5000000)");

  Process move = fleet.freeze_at("replay-applied", Replayed::until("replay"));
  CHECK(fleet["s1"].count("ticks") == 1);
  std::ifstream status(fmt::format("/proc/{}/status", move.id()));
  std::string word;
  while (status >> word && word != "VmHWM:") {
  }
  std::int64_t peak_kilobytes = 0;
  REQUIRE(status >> peak_kilobytes);
  CHECK(peak_kilobytes < 256 * 1024);

  move.thaw();
  REQUIRE(move.wait().code == 0);
  CHECK(fleet["s1"].rows("SELECT count(*), sum(id) FROM ticks") ==
        Rows{{"5000001", "12500002500000"}});
}

}  // namespace pgreshard::test
