#include "tests/waves/scenario.hpp"

namespace pgreshard::test {

TEST_CASE("status --check fails from a failed verification of the fleet until a clean one",
          "[J8]") {
  const PlannedFleet fleet(2, "");
  const std::string without_triggers = "SET session_replication_role = replica; ";
  fleet["s1"].admin().run(without_triggers + "INSERT INTO accounts VALUES (2, 0, 0)");
  fleet.ok({"status", "--check"});
  fleet.expect(1, {"verify"});

  fleet.expect_error(1, "verify.failed", {"status", "--check"});
  fleet.ok({"verify", "1"});
  fleet.expect_error(1, "verify.failed", {"status", "--check"});

  fleet["s1"].admin().run(without_triggers + "DELETE FROM accounts");
  fleet.ok({"verify"});
  fleet.ok({"status", "--check"});
}

TEST_CASE("status --check names a shard that is down as the cause", "[J8]") {
  Server server;
  const PlannedFleet fleet(2, "", {{"main"}, {"s1", "", &server}});
  server.stop();
  CHECK(fleet.expect_error(1, "shard.unreachable", {"status", "--check"})
            .output_contains("shard s1"));
  server.start();
  fleet.ok({"status", "--check"});

  fleet.ok({"move", "1", "--to", "s1", "--until", "replay"});
  fleet.expect_error(1, "unread-slot", {"status", "--check"});
  server.stop();

  const Outcome outcome =
      fleet.expect_error(1, "unread-slot.shard-unreachable", {"status", "--check"});
  CHECK_FALSE(outcome.output_contains("worker"));
  server.start();
  fleet.ok({"abort", "1"});
}

}  // namespace pgreshard::test
