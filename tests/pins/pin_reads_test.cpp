#include "tests/pins/scenario.hpp"

namespace pgreshard::test {
namespace {

std::string build_read_pin(const std::string& mode = "READ ONLY") {
  return fmt::format("BEGIN {}; SELECT pgreshard.pin_reads('1')", mode);
}

Arguments flip_first() {
  return {"move", "1", "--to", "s1", "--until", "flip", "--follow"};
}

void wait_for_flip(const Fleet& fleet) {
  REQUIRE(wait_until(
      [&] { return fleet["main"].value("SELECT read_shard FROM pgreshard.route('1')") == "s1"; }));
}

}  // namespace

TEST_CASE("a read pin returns on a destination only while its flip is in force", "[H1]") {
  const Shop fleet("max_lag: 3s");
  fleet.ok({"move", "1", "--to", "s1", "--until", "verify"});
  CHECK(get_sqlstate(fleet["s1"], build_read_pin()) == "RS001");

  Process flip = fleet.start(flip_first());
  wait_for_flip(fleet);
  for (const std::string& mode : list_transaction_modes()) {
    INFO(mode);
    CHECK(wait_until([&] { return get_sqlstate(fleet["s1"], build_read_pin(mode)).empty(); }));
    CHECK(get_sqlstate(fleet["main"], build_read_pin(mode)) == "");
    CHECK(get_sqlstate(fleet["s1"], build_pin("'1'", mode)) == "RS001");
  }
  CHECK(get_sqlstate(fleet["s1"], "SELECT pgreshard.pin_reads('2')") == "RS001");
  CHECK(get_sqlstate(fleet["s1"], build_read_pin("") + "; INSERT INTO notes VALUES (10, 1)") ==
        "RS001");

  // Nothing renews or revokes the lease of an abandoned copy.
  flip.kill();
  CHECK(wait_until([&] { return get_sqlstate(fleet["s1"], build_read_pin()) == "RS001"; }));
}

TEST_CASE("a read lease does not outlive the copy that it was granted for", "[H1]") {
  const Shop fleet("max_lag: 1h");
  fleet.ok({"move", "1", "--to", "s1", "--until", "flip"});
  REQUIRE(get_sqlstate(fleet["s1"], build_read_pin()) == "");

  SECTION("an abort waits for the pinned reads, and refuses new ones") {
    Client reader = fleet["s1"].app();
    const std::string pid = get_pid(reader);
    reader.run(build_read_pin());
    Process abort = fleet.start({"abort", "1"});
    require_blocked_by(fleet, abort, pid);
    CHECK(get_sqlstate(fleet["s1"], build_read_pin()) == "RS001");
    CHECK(reader.value("SELECT count(*) FROM notes") == "1");
    reader.run("COMMIT");
    require_exit(abort, 0);
    fleet.kill_at("backfill-chunk", move_first());
    CHECK(get_sqlstate(fleet["s1"], build_read_pin()) == "RS001");
  }
  SECTION("an old copy refuses, after a cutover and after a rollback") {
    fleet.ok(move_first());
    CHECK(get_sqlstate(fleet["main"], build_read_pin()) == "RS001");
    fleet.ok({"rollback", "1"});
    CHECK(get_sqlstate(fleet["main"], build_read_pin()) == "");
    CHECK(get_sqlstate(fleet["s1"], build_read_pin()) == "RS001");
  }
}

}  // namespace pgreshard::test
