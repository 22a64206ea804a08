#include <csignal>
#include <fstream>

#include "tests/replay/replayed.hpp"

namespace pgreshard::test {
namespace {

// Three batches of replay, so that the last one overflows the socket buffers.
constexpr const char* insert_large_transaction =
    "INSERT INTO log SELECT 1, g, repeat('x', 100000) FROM generate_series(1, 900) g";

// Tenant 1 is on its way from a private server. Nothing in `log` detects a duplicate row.
struct PrivateSourceMove {
  Server source;
  Replayed fleet{FleetPlan{.schema = "CREATE TABLE log (tenant_id int NOT NULL, n int, body text);"
                                     "ALTER TABLE log REPLICA IDENTITY FULL;"
                                     "INSERT INTO log VALUES (1, 0), (2, 0), (3, 0)",
                           .config = replay_config,
                           .shards = {{"main", "", &source}, {"s1"}}}};

  [[nodiscard]] std::string get_walsender_pid() const {
    return fleet["main"].value("SELECT coalesce(max(active_pid), 0) FROM pg_replication_slots");
  }

  // Requests a fast shutdown, and waits until it has completed.
  void require_shutdown() {
    const auto pid_file = source.get_data_directory() / "postmaster.pid";
    pid_t postmaster = 0;
    REQUIRE(std::ifstream(pid_file) >> postmaster);
    REQUIRE(::kill(postmaster, SIGINT) == 0);
    REQUIRE(
        wait_until([&] { return !std::filesystem::exists(pid_file); }, std::chrono::seconds(40)));
    source.restart();
  }

  // Returns a move whose walsender has filled the socket, while replay waits for `blocker`.
  [[nodiscard]] Process start_blocked_move(Client& blocker) const {
    fleet.catch_up();
    Process move = fleet.freeze_at("replay-stored", Replayed::until("verify"));
    blocker.run("BEGIN; LOCK log IN SHARE MODE");
    fleet.write(insert_large_transaction);
    move.thaw();
    REQUIRE(wait_until([&] {
      return fleet["main"].count("pg_stat_activity", "wait_event ~* 'WalSenderWriteData'") == 1 &&
             fleet["s1"].count("pg_locks", "NOT granted AND relation = 'log'::regclass") == 1;
    }));
    return move;
  }

  [[nodiscard]] Outcome require_complete_copy(Process& move) const {
    const Outcome outcome = move.wait();
    INFO(outcome);
    REQUIRE(outcome.code == 0);
    CHECK_FALSE(outcome.has_event("repair"));
    const std::string digest =
        "SELECT count(*), sum(n), sum(length(body)) FROM log WHERE tenant_id = 1";
    CHECK(fleet["s1"].rows(digest) == Rows{{"901", "405450", "90000000"}});
    return outcome;
  }
};

}  // namespace

TEST_CASE("the source shuts down while replay is blocked with a full socket", "[F6]") {
  const bool is_suspended = GENERATE(false, true);
  CAPTURE(is_suspended);
  PrivateSourceMove scenario;
  Client blocker = scenario.fleet["s1"].owner();
  Process move = scenario.start_blocked_move(blocker);
  if (is_suspended) move.freeze();

  scenario.require_shutdown();

  if (is_suspended) move.thaw();
  blocker.run("COMMIT");
  std::ignore = scenario.require_complete_copy(move);
}

TEST_CASE("the source shuts down while a suspended move has unconfirmed WAL", "[F6]") {
  PrivateSourceMove scenario;
  Process move = scenario.fleet.freeze_at("backfill-chunk", Replayed::until("verify"));
  scenario.fleet.write("INSERT INTO log VALUES (1, 1)");

  scenario.require_shutdown();

  move.thaw();
  REQUIRE(move.wait().code == 0);
  scenario.fleet.require_copy("log");
}

TEST_CASE("a blocked move keeps its walsender beyond wal_sender_timeout", "[F6]") {
  const PrivateSourceMove scenario;
  Client blocker = scenario.fleet["s1"].owner();
  Process move = scenario.start_blocked_move(blocker);
  const std::string walsender_pid = scenario.get_walsender_pid();

  REQUIRE(wait_until([&] {
    return scenario.fleet["s1"].count(
               "pg_locks", "relation = 'log'::regclass AND waitstart < now() - interval '8s'") == 1;
  }));

  CHECK(scenario.get_walsender_pid() == walsender_pid);
  blocker.run("COMMIT");
  CHECK_FALSE(scenario.require_complete_copy(move).has_event("retry"));
}

TEST_CASE("a move that is suspended inside a transaction continues at the same row", "[F6][C13]") {
  const PrivateSourceMove scenario;
  Client blocker = scenario.fleet["s1"].owner();
  Process move = scenario.start_blocked_move(blocker);

  move.freeze();
  REQUIRE(
      wait_until([&] { return scenario.get_walsender_pid() == "0"; }, std::chrono::seconds(40)));
  move.thaw();

  blocker.run("COMMIT");
  CHECK_FALSE(scenario.require_complete_copy(move).has_event("retry.connection"));
}

}  // namespace pgreshard::test
