#include "tests/move/scenario.hpp"

// With a worker, reverse replication starts at the cutover's position.
namespace pgreshard::test {
namespace {

constexpr const char* kLateWrite =
    "SET session_replication_role = replica;"
    "UPDATE entries SET token = 'late' WHERE id = (SELECT min(id) FROM entries WHERE tenant_id = "
    "1)";

struct ReplicatedLedger : InstalledLedger {
  void write_and_wait(const std::string& token) const {
    (*this)["s1"].app().run(insert_entry(token));
    REQUIRE(wait_until(
        [&] { return (*this)["main"].count("entries", "token = " + literal(token)) == 1; }));
  }

  void drop_reverse_slot() const {
    REQUIRE(wait_until([&] {
      return (*this)["s1"].admin().sqlstate(
                 "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots "
                 "WHERE database = current_database()") == "";
    }));
  }

  [[nodiscard]] std::int64_t count_seals() const {
    return (*this)["main"].count("pgreshard.seals", "true");
  }

  /// The rows of `entries` that scans on home have returned. A backend reports them when it exits.
  [[nodiscard]] std::int64_t count_entries_read() const {
    REQUIRE(wait_until([&] {
      return (*this)["main"].count("pg_stat_activity",
                                   "datname = current_database() AND "
                                   "application_name LIKE 'pgreshard%'") == 0;
    }));
    return (*this)["main"].admin().number(
        "SELECT seq_tup_read + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes i "
        "WHERE i.relid = t.relid) FROM pg_stat_user_tables t WHERE relname = 'entries'");
  }
};

}  // namespace

TEST_CASE("with a worker, a move and its cleanup read the tenant's source rows four times") {
  constexpr std::int64_t kRowCount = 150'000;
  ReplicatedLedger fleet;
  fleet.configure("tenant: {column: tenant_id}\nmove: {chunk_size: 2MB}");
  fleet["main"].run(
      fmt::format("INSERT INTO entries (tenant_id, account, token) SELECT 1, 0, 'bulk ' || n "
                  "FROM generate_series(1, {}) n; ANALYZE",
                  kRowCount));
  const std::int64_t earlier_count = fleet.count_entries_read();
  Process worker = fleet.start_worker();

  fleet.ok(move_first());
  fleet["s1"].app().run(insert_entry("after the cutover"));
  fleet.ok({"cleanup", "--now"});

  worker.interrupt();
  // Choosing the chunks reads a sample besides.
  CHECK((fleet.count_entries_read() - earlier_count) / kRowCount == 4);
  CHECK(fleet.read_rows_on("main") == 0);
  CHECK(fleet.find_leaked_objects() == "");
}

TEST_CASE("a rollback through the prepared stream has every write, and nothing older") {
  const ReplicatedLedger fleet;
  Process worker = fleet.start_worker();
  Process move = fleet.freeze_at("reverse-prepared", move_first());
  // As a data migration writes both copies. Replaying it back would undo the later write.
  fleet["s1"].admin().run(
      "SET session_replication_role = replica;"
      "UPDATE accounts SET balance = balance WHERE tenant_id = 1");
  fleet["main"].app().run(insert_entry("before the cutover"));
  move.thaw();
  require_exit(move, 0);
  fleet["s1"].app().run("INSERT INTO drafts (tenant_id, account) VALUES (1, 0)");

  fleet.ok({"rollback", "1"});

  CHECK(fleet.count_seals() == 0);
  CHECK(fleet.owner() == "main");
  fleet.require_same_copies();
}

TEST_CASE("cleanup refuses a late write to an old copy that has no seal", "[E10]") {
  const ReplicatedLedger fleet;
  const Process worker = fleet.start_worker();
  fleet.ok(move_first());
  fleet.write_and_wait("after the cutover");
  REQUIRE(fleet.count_seals() == 0);
  fleet["main"].admin().run(kLateWrite);

  fleet.expect_error(1, "seal.unproven", {"cleanup", "--now"});

  CHECK(fleet["main"].count("entries", "token = 'late'") == 1);
}

TEST_CASE("an old copy whose prepared slot is lost is sealed, unless it has a late write") {
  const bool has_late_write = GENERATE(false, true);
  const ReplicatedLedger fleet;
  Process worker = fleet.start_worker();
  fleet.ok(move_first());
  REQUIRE(fleet.count_seals() == 0);
  worker.kill();
  fleet.drop_reverse_slot();
  fleet["s1"].app().run(insert_entry("not replicated"));
  if (has_late_write) fleet["main"].admin().run(kLateWrite);

  fleet.expect(has_late_write ? 1 : 0, {"cleanup", "--now"});

  CHECK((fleet.read_rows_on("main") > 0) == has_late_write);
}

TEST_CASE("a command that is killed around the prepared stream finishes and leaks nothing") {
  const std::string failpoint = GENERATE("reverse-prepared", "cutover-routed", "cleanup-entered");
  CAPTURE(failpoint);
  const ReplicatedLedger fleet;
  Process worker = fleet.start_worker();
  if (failpoint != "cleanup-entered") fleet.kill_at(failpoint, move_first());
  fleet.ok(move_first());
  fleet.write_and_wait("after the cutover");
  if (failpoint == "cleanup-entered") fleet.kill_at(failpoint, {"cleanup", "--now"});

  fleet.ok({"cleanup", "--now"});

  CHECK(fleet.read_rows_on("main") == 0);
  CHECK(fleet.find_leaked_objects() == "");
}

TEST_CASE("a rollback that begins during a cleanup's checks wins, and can be run again") {
  const ReplicatedLedger fleet;
  Process worker = fleet.start_worker();
  fleet.ok(move_first());
  Process cleanup = fleet.freeze_at("cleanup-checked", {"cleanup", "--now"});
  worker.kill();
  fleet.kill_at("armed", {"rollback", "1"});
  cleanup.thaw();
  require_exit(cleanup, 1);

  fleet.ok({"rollback", "1"});

  CHECK(fleet.owner() == "main");
  fleet.require_same_copies();
}

TEST_CASE("reverse replication does not repair from an owner that has lost the cutover", "[E10]") {
  const ReplicatedLedger fleet;
  Process worker = fleet.start_worker();
  fleet["main"].app().run(insert_entry("acknowledged"));
  fleet.ok(move_first());
  worker.kill();
  fleet.drop_reverse_slot();
  // What a failover to a standby leaves, if that stopped just before the last sync point.
  fleet["s1"].admin().run(
      "SET session_replication_role = replica; DELETE FROM entries WHERE token = 'acknowledged';"
      "UPDATE pgreshard.guards SET state = 'incoming' WHERE tenant = '1'");

  fleet.expect_error(1, "owner.lost-cutover", {"move", "1", "--to", "main"});

  CHECK(fleet["main"].count("entries", "token = 'acknowledged'") == 1);
}

TEST_CASE("an open transaction on the destination does not stop a cutover for its reverse slot") {
  const ReplicatedLedger fleet;
  const Process worker = fleet.start_worker();
  auto writer = fleet["s1"].app();
  writer.run("BEGIN; SELECT pg_current_xact_id()");

  fleet.ok(move_first());

  writer.run("COMMIT");
  CHECK(fleet.count_seals() == 1);
  fleet.write_and_wait("after the cutover");
}

}  // namespace pgreshard::test
