#include <ranges>

#include "tests/waves/scenario.hpp"

namespace pgreshard::test {
namespace {

// `notes` is owned through a join, and goes as text because of its regclass.
constexpr const char* notes_schema = R"(
CREATE TABLE notes (id bigserial PRIMARY KEY, entry_id bigint REFERENCES entries, body text,
                    kind regclass DEFAULT 'pg_class');
CREATE INDEX ON notes (entry_id);
CREATE TABLE files (path text, tenant_id bigint, PRIMARY KEY (path, tenant_id));
INSERT INTO files SELECT DISTINCT 'logo', tenant_id FROM accounts;
INSERT INTO notes SELECT id, id, CASE WHEN id % 7 > 0 THEN E'\tt\n' || id END FROM entries;
)";

// Tenants 1 and 2 go to s1, 3 to s2, and 4 stays.
struct FanOutFleet : PlannedFleet {
  explicit FanOutFleet(const std::string& move = "{}", int entries = 100)
      : PlannedFleet(
            FleetPlan{make_ledger_schema(4, entries) + notes_schema,
                      "tenant: {column: tenant_id}\ntables: {notes: {via: entries}}\nmove: " + move,
                      {{"main"}, {"s1"}, {"s2"}}}) {
    write_plan("{from: main, to: s1, tenants: [1, 2]}, {from: main, to: s2, tenants: [3]}");
  }

  [[nodiscard]] std::int64_t count_slots() const {
    return (*this)["main"].count("pg_replication_slots", "database = current_database()");
  }

  void require_arrived(int tenant, const std::string& shard) const {
    CAPTURE(tenant);
    REQUIRE(owner(tenant) == shard);
    const std::string own = fmt::format("account = 0 AND tenant_id = {}", tenant);
    require_same_rows((*this)["main"], (*this)[shard], {"entries", "drafts"}, own);
    require_same_rows((*this)["main"], (*this)[shard], {"files"},
                      fmt::format("tenant_id = {}", tenant));
    require_same_rows((*this)["main"], (*this)[shard], {"notes"},
                      fmt::format("entry_id IN (SELECT id FROM entries WHERE {})", own));
  }

  void require_all_arrived() const {
    require_arrived(1, "s1");
    require_arrived(2, "s1");
    require_arrived(3, "s2");
    CHECK(list_tenants_on("s1") == "1,2");
    CHECK(list_tenants_on("s2") == "3");
    CHECK((*this)["s1"].count("notes") == 2 * (*this)["s2"].count("notes"));
    CHECK(find_leaked_objects() == "");
  }
};

// The tenants that have a writer while they move.
struct Writers {
  explicit Writers(const Fleet& fleet)
      : first(fleet, {.tenant = 1, .isolations = {read_committed}}),
        third(fleet, {.tenant = 3, .isolations = {repeatable_read}}) {}

  void wait() const {
    first.wait_for_writes();
    third.wait_for_writes();
  }

  void require_intact(const Fleet& fleet) {
    wait();
    first.require_intact(fleet["s1"]);
    third.require_intact(fleet["s2"]);
  }

  Ledger first;
  Ledger third;
};

std::ptrdiff_t count_occurrences(const std::string& text, std::string_view part) {
  return std::ranges::distance(std::views::split(text, part)) - 1;
}

}  // namespace

TEST_CASE("a wave goes to several destinations on one slot and one scan") {
  const FanOutFleet fleet;
  const Database& main = fleet["main"];
  main.admin().run(fmt::format("ALTER ROLE {} IN DATABASE {} SET log_statement = 'all'", owner_role,
                               main.name()));
  const std::size_t earlier = main.server().log().size();
  Writers writers(fleet);

  Process apply = fleet.freeze_at("cutover-closed", apply_plan_file);
  CHECK(fleet.count_slots() == 1);
  apply.thaw();
  require_success(apply);

  const std::string log = main.server().log().substr(earlier);
  CHECK(count_occurrences(log, "<unnamed>: SELECT lsn FROM pg_create_logical_replication_slot") ==
        1);
  CHECK(count_occurrences(log, "SELECT pg_copy_logical_replication_slot(slot_name") == 0);
  CHECK(count_occurrences(log, R"(COPY (SELECT t."path")") == 1);
  writers.require_intact(fleet);
  fleet.require_all_arrived();
}

TEST_CASE("a killed wave resumes with its one slot, and needs no repair") {
  const auto [failpoint, hit_count] = GENERATE(
      table<std::string, int>({{"backfill-chunk", 9}, {"verify-round", 1}, {"cutover-routed", 1}}));
  CAPTURE(failpoint);
  const FanOutFleet fleet("{chunk_size: 64kB}", 1000);
  Writers writers(fleet);
  fleet.kill_at(failpoint, apply_plan_file, hit_count);
  if (!failpoint.starts_with("cutover")) writers.wait();

  const Outcome outcome = fleet.ok(apply_plan_file);

  CHECK_FALSE(outcome.has_event("repair"));
  CHECK_FALSE(outcome.has_event("wave.detached"));
  writers.require_intact(fleet);
  fleet.require_all_arrived();
}

TEST_CASE("a worker takes a whole wave over") {
  const FanOutFleet fleet;
  Writers writers(fleet);
  fleet.kill_at("backfill-chunk", apply_plan_file, 3);

  const Process worker = fleet.start({"worker"});

  REQUIRE(wait_until([&] { return fleet.owner(2) == "s1" && fleet.owner(3) == "s2"; }));
  CHECK_FALSE(worker.has_event("wave.detached"));
  CHECK_FALSE(worker.has_event("repair"));
  writers.require_intact(fleet);
}

TEST_CASE("a command takes one move out of its wave, and can be killed while it does") {
  const std::string failpoint = GENERATE("slot-copied", "share-reduced");
  CAPTURE(failpoint);
  const FanOutFleet fleet;
  Writers writers(fleet);
  fleet.kill_at("verify-round", apply_plan_file);
  writers.wait();
  const Arguments one{"move", "3", "--to", "s2"};
  fleet.kill_at(failpoint, one);
  CHECK(fleet.count_slots() == 2);

  CHECK_FALSE(fleet.ok(one).has_event("repair"));
  CHECK(fleet.count_slots() == 1);
  writers.wait();
  CHECK_FALSE(fleet.ok({"resume"}).has_event("repair"));

  writers.require_intact(fleet);
  fleet.require_all_arrived();
}

TEST_CASE("a destination that is stuck keeps no other waiting, and loses no change") {
  const FanOutFleet fleet;
  Writers writers(fleet);
  Process apply = fleet.freeze_at("indexes-built", apply_plan_file);
  Client blocker = fleet["s2"].admin();
  blocker.run("BEGIN; LOCK entries");
  writers.wait();
  // More than a subscriber queues, from the tenant that stays.
  fleet["main"].app().run(
      "INSERT INTO entries (tenant_id, account, token) "
      "SELECT 4, 0, repeat('x', 100000) FROM generate_series(1, 400)");
  apply.thaw();

  REQUIRE(wait_until([&] { return fleet.owner(1) == "s1" && fleet.owner(2) == "s1"; }));
  CHECK(fleet.owner(3) == "main");
  blocker.run("ROLLBACK");

  require_success(apply);
  CHECK_FALSE(apply.has_event("repair"));
  writers.require_intact(fleet);
  fleet.require_all_arrived();
}

TEST_CASE("a destination that blocks the shared scan is left behind") {
  const FanOutFleet fleet;
  Process apply = fleet.freeze_at("slot-created", apply_plan_file);
  Client blocker = fleet["s2"].admin();
  blocker.run("BEGIN; LOCK entries IN SHARE MODE");
  apply.thaw();

  REQUIRE(wait_until([&] { return fleet.owner(1) == "s1" && fleet.owner(2) == "s1"; }));
  blocker.run("ROLLBACK");

  require_success(apply);
  fleet.require_all_arrived();
}

TEST_CASE("a move that is paused sits its wave's scan out, and the slot waits for it") {
  const FanOutFleet fleet("{chunk_size: 64kB}", 1000);
  Writers writers(fleet);
  fleet.kill_at("backfill-chunk", apply_plan_file, 9);
  fleet.ok({"throttle", "3", "--pause"});
  writers.wait();

  Process apply = fleet.freeze_at("cutover-routed", apply_plan_file);
  CHECK(fleet["s2"].count("notes") < 1000);
  apply.kill();
  fleet.ok({"throttle", "3", "--continue"});

  CHECK_FALSE(fleet.ok(apply_plan_file).has_event("repair"));
  writers.require_intact(fleet);
  fleet.require_all_arrived();
}

TEST_CASE("a destination that rejects rows stops only its own move") {
  const FanOutFleet fleet;
  fleet["s2"].admin().run(
      "SET session_replication_role = replica; "
      "INSERT INTO drafts OVERRIDING SYSTEM VALUE SELECT id, 77, 0 FROM generate_series(1, 99) id");

  CHECK(fleet.expect(1, apply_plan_file).output_contains("drafts"));
  fleet.require_arrived(1, "s1");
  CHECK(fleet.owner(3) == "main");
  CHECK(fleet.count_slots() == 1);

  fleet["s2"].admin().run("SET session_replication_role = replica; DELETE FROM drafts");
  CHECK_FALSE(fleet.ok(apply_plan_file).has_event("repair"));
  fleet.require_all_arrived();
}

TEST_CASE("a wave's stream goes with its last move, and is replaced when it is lost") {
  const FanOutFleet fleet;
  fleet.kill_at("verify-round", apply_plan_file);

  SECTION("aborted") {
    fleet.ok({"abort", "1", "2"});
    CHECK(fleet.count_slots() == 1);
    CHECK_FALSE(fleet.run({"verify"}).has_problem("slots.orphaned"));
    fleet.ok({"abort", "3"});
    CHECK(fleet.find_leaked_objects() == "");
  }
  SECTION("lost") {
    REQUIRE(wait_until([&] {
      return fleet["main"]
          .admin()
          .sqlstate(
              "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots "
              "WHERE database = current_database()")
          .empty();
    }));
    fleet["main"].app().run("UPDATE entries SET token = 'unseen' WHERE id % 5 = 0");
    CHECK(fleet.ok(apply_plan_file).has_event("repair"));
    fleet.require_all_arrived();
  }
}

}  // namespace pgreshard::test
