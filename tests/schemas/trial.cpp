#include "tests/schemas/trial.hpp"

namespace pgreshard::test {

void begin_move(const Fleet& fleet, const std::string& tenant) {
  fleet.ok({"install"});
  fleet.ok({"move", tenant, "--to", "s1", "--until", "replay"});
}

void require_moves(const Fleet& fleet, const std::vector<OwnedRows>& owned,
                   const std::string& tenant) {
  struct Expected {
    std::vector<std::string> moved;
    std::vector<std::string> staying;
  };
  std::vector<Expected> expected;
  expected.reserve(owned.size());
  for (const auto& [table, where, others] : owned) {
    expected.push_back({read_table_contents(fleet["main"], table, where),
                        read_table_contents(fleet["main"], table, "(" + where + ") IS NOT TRUE")});
  }
  fleet.ok({"move", tenant, "--to", "s1"});
  fleet.ok({"cleanup", tenant, "--now"});
  for (std::size_t i = 0; i < owned.size(); ++i) {
    INFO(owned[i].table);
    require_same(expected[i].moved,
                 read_table_contents(fleet["s1"], owned[i].table, owned[i].where));
    CHECK(read_table_contents(fleet["main"], owned[i].table) == expected[i].staying);
    const auto others =
        read_table_contents(fleet["s1"], owned[i].table, "(" + owned[i].where + ") IS NOT TRUE");
    CHECK(std::ssize(others) == owned[i].others_on_destination);
  }
  CHECK(fleet.find_leaked_objects() == "");
}

void require_refusal(const Fleet& fleet, const Arguments& command, const std::string& error_code,
                     const std::vector<std::string>& phrases) {
  const std::string before = dump(fleet["main"]) + dump(fleet["s1"]);
  const Outcome outcome = fleet.expect_problem(1, error_code, command);
  for (const std::string& phrase : phrases) {
    CHECK_THAT(outcome.err + outcome.out, Catch::Contains(phrase));
  }
  CHECK(dump(fleet["main"]) + dump(fleet["s1"]) == before);
}

}  // namespace pgreshard::test
