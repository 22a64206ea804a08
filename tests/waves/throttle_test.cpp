#include "tests/waves/scenario.hpp"

namespace pgreshard::test {
namespace {

const Arguments throttled_move{"move", "1", "--to", "s1"};

void require_arrival(const PlannedFleet& fleet, Process& move) {
  require_success(move);
  require_same_rows(fleet["main"], fleet["s1"], ledger_tables, "tenant_id = 1");
  CHECK(fleet.find_leaked_objects() == "");
}

}  // namespace

TEST_CASE("a move keeps to max_rate, says so, and can be retuned while it runs") {
  const PlannedFleet fleet(FleetPlan{make_ledger_schema(1, 2000),
                                     "tenant: {column: tenant_id}\nthrottle: {max_rate: 2kB/s}"});
  Process move = fleet.start(throttled_move);
  fleet.wait_for_reason("max_rate of 2");
  CHECK(fleet["s1"].count("entries") < 2000);

  CHECK(fleet.json({"throttle", "1", "--max-rate", "none"}).at("max_rate") == 2048);

  require_arrival(fleet, move);
}

TEST_CASE("a move waits while the application waits on either shard") {
  const std::string shard = GENERATE("main", "s1");
  const PlannedFleet fleet(1, "throttle: {max_waiting: 0}");
  Client holder = fleet[shard].app();
  Client waiter = fleet[shard].app();
  holder.run("SELECT pg_advisory_lock(1)");
  waiter.send("SELECT pg_advisory_lock(1)");
  Process move = fleet.start(throttled_move);

  fleet.wait_for_reason("on " + shard + " wait for a lock");
  CHECK(fleet["s1"].count("entries") == 0);

  holder.run("SELECT pg_advisory_unlock(1)");
  require_arrival(fleet, move);
}

TEST_CASE("a move waits for a replica that has fallen behind") {
  Server primary;
  const PlannedFleet fleet(1, "throttle: {max_replica_lag: 200ms}",
                           {{"main"}, {"s1", "", &primary}});
  const auto standby = primary.standby("wal_receiver_status_interval = 1");
  standby->admin().run("SELECT pg_wal_replay_pause()");
  REQUIRE(wait_until([&] {
    primary.admin().run("SELECT pg_logical_emit_message(true, 'test', '')");
    return fleet["s1"].count("pg_stat_replication", "replay_lag > '300ms'") == 1;
  }));
  Process move = fleet.start(throttled_move);

  fleet.wait_for_reason("a replica of s1 is");
  CHECK(fleet["s1"].count("entries") == 0);

  standby->admin().run("SELECT pg_wal_replay_resume()");
  require_arrival(fleet, move);
}

TEST_CASE("a pause keeps a cleanup from starting, so a rollback is still on offer") {
  const PlannedFleet fleet(1, "");
  fleet.ok(throttled_move);
  const auto old_copy = read_table_contents(fleet["main"], "entries");
  fleet.ok({"throttle", "1", "--pause"});
  const Process cleanup = fleet.start({"cleanup", "--now"});
  fleet.wait_for_reason("paused");

  CHECK(read_table_contents(fleet["main"], "entries") == old_copy);
  fleet.ok({"rollback", "1"});

  CHECK(fleet.owner(1) == "main");
  CHECK(read_table_contents(fleet["main"], "entries") == old_copy);
}

TEST_CASE("a pause holds back a repair, but not its abort") {
  const PlannedFleet fleet(1, "");
  fleet.ok({"move", "1", "--to", "s1", "--until", "replay"});
  fleet["main"].admin().run(
      "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots "
      "WHERE database = current_database()");
  fleet["main"].app().run("UPDATE entries SET token = 'missed'");
  fleet.ok({"throttle", "--pause"});
  Process move = fleet.start(throttled_move);

  fleet.wait_for_reason("paused");
  CHECK(fleet["s1"].count("entries", "token = 'missed'") == 0);

  fleet.ok({"abort", "1"});
  CHECK(fleet["s1"].count("entries") == 0);
  CHECK(fleet.find_leaked_objects() == "");
}

TEST_CASE("a paused move lets go of the log at max_retained_wal, and loses nothing", "[C12]") {
  const PlannedFleet fleet(1, "move: {max_retained_wal: 4MB}");
  fleet.ok({"move", "1", "--to", "s1", "--until", "replay"});
  fleet.ok({"throttle", "--pause"});
  Process move = fleet.start(throttled_move);
  fleet.wait_for_reason("paused");
  const std::string began = fleet["main"].value("SELECT pg_current_wal_lsn()");

  // No slot can advance past an open transaction.
  Client writer = fleet["main"].app();
  writer.run(
      "BEGIN; UPDATE entries SET token = 'written in the pause' WHERE id % 2 = 0;"
      "SELECT pg_logical_emit_message(true, 'test', repeat('x', 6000000))");
  fleet["main"].app().run("UPDATE accounts SET balance = 5");
  REQUIRE(wait_until([&] {
    return fleet["main"].count("pg_replication_slots", "restart_lsn <= " + literal(began)) == 0;
  }));
  writer.run("COMMIT");

  fleet.wait_for_reason("paused");
  CHECK(fleet.owner(1) == "main");
  fleet.ok({"throttle", "--continue"});
  CHECK(move.has_event("slot.wal-limit"));
  require_arrival(fleet, move);
}

TEST_CASE("a worker lets go of the log of a move whose destination is down", "[C12]") {
  Server destination;
  const PlannedFleet fleet(1, "move: {max_retained_wal: 4MB}",
                           {{"main"}, {"s1", "", &destination}});
  fleet.ok({"move", "1", "--to", "s1", "--until", "replay"});
  destination.stop();
  fleet["main"].app().run("SELECT pg_logical_emit_message(true, 'test', repeat('x', 6000000))");

  const Process worker = fleet.start({"worker"});

  CHECK(wait_until([&] {
    return fleet["main"].count("pg_replication_slots", "database = current_database()") == 0;
  }));
}

TEST_CASE("the fleet's pause holds back a move to an old copy, but not a rollback") {
  const PlannedFleet fleet(1, "");
  fleet.ok(throttled_move);
  fleet.ok({"throttle", "--pause"});
  Process back = fleet.start({"move", "1", "--to", "main"});
  fleet.wait_for_reason("paused");
  back.kill();
  CHECK(fleet.owner(1) == "s1");

  fleet.ok({"abort", "1"});
  fleet.ok({"rollback", "1"});
  CHECK(fleet.owner(1) == "main");
}

}  // namespace pgreshard::test
