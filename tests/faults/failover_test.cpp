#include <boost/algorithm/string/replace.hpp>
#include <csignal>

#include "tests/support/harness.hpp"

namespace pgreshard::test {
namespace {

// One shard has a server of its own, whose standby stops following it.
class FailingFleet {
 public:
  explicit FailingFleet(const std::string& shard)
      : fleet_({.schema = "CREATE TABLE notes (id bigserial PRIMARY KEY, tenant_id int NOT NULL, "
                          "body text); INSERT INTO notes (tenant_id) VALUES (1), (2)",
                .config = fmt::format("tenant: {{column: tenant_id}}\ndirectory: {{url: '{}'}}",
                                      directory_.url()),
                .shards = {{.name = "main", .server = shard == "main" ? &primary_ : nullptr},
                           {.name = "s1", .server = shard == "s1" ? &primary_ : nullptr}}}) {
    fleet_.ok({"install"});
  }

  [[nodiscard]] const Fleet& fleet() const { return fleet_; }
  [[nodiscard]] const Server& new_primary() const { return *standby_; }

  void disconnect_standby() {
    standby_ = primary_.standby();
    standby_->promote();
  }

  void fail_over() const {
    // The new primary has written more WAL than the old one had.
    standby_->admin().run("SELECT pg_logical_emit_message(true, 'x', repeat('x', 1000000))");
    const std::filesystem::path path = fleet_.directory() / "pgreshard.yaml";
    write_file(path, boost::replace_all_copy(read_file(path), fmt::format(":{}/", primary_.port()),
                                             fmt::format(":{}/", standby_->port())));
  }

 private:
  Server primary_;
  std::unique_ptr<Server> standby_;
  Database directory_;
  Fleet fleet_;
};

constexpr const char* precious_write = "INSERT INTO notes (tenant_id, body) VALUES (1, 'precious')";
constexpr const char* precious_row = "body = 'precious'";

}  // namespace

TEST_CASE("a copy that has what its source lost in a failover is not repaired unasked", "[C12]") {
  FailingFleet failing("main");
  const Fleet& fleet = failing.fleet();
  const Arguments replay{"move", "1", "--to", "s1", "--until", "replay"};
  fleet.ok(replay);
  failing.disconnect_standby();
  fleet["main"].app().run(precious_write);
  fleet.ok(replay);
  failing.fail_over();

  fleet.expect_problem(1, "lost-commits", {"move", "1", "--to", "s1"});
  fleet.expect(1, {"resume"});
  fleet.expect(1, {"verify", "1"});
  fleet.expect(1, {"status", "--check"});
  CHECK(fleet["s1"].count("notes", precious_row) == 1);

  fleet.ok({"verify", "1", "--repair"});
  fleet.ok({"move", "1", "--to", "s1"});
  CHECK(fleet["s1"].count("notes", precious_row) == 0);
  CHECK(fleet["s1"].count("notes") == 1);
}

TEST_CASE("a source that has lost the cutover is fenced again, and its late write is kept") {
  FailingFleet failing("main");
  const Fleet& fleet = failing.fleet();
  failing.disconnect_standby();
  fleet.ok({"move", "1", "--to", "s1"});
  failing.fail_over();
  Client stale(failing.new_primary().url(fleet["main"].name(), app_role));
  stale.run(precious_write);

  fleet.expect_problem(1, "lost-commits", {"cleanup", "--now"});
  SECTION("by resume") {
    CHECK(fleet.expect_problem(1, "lost-commits", {"resume"}).output_contains("verify 1 --repair"));
  }
  SECTION("by a worker") {
    Process worker = fleet.start({"worker"});
    REQUIRE(wait_until([&] { return worker.err().contains("now refuses"); }));
  }
  CHECK(stale.sqlstate(precious_write) == "RS002");
  fleet.expect(1, {"status", "--check"});

  fleet.expect(1, {"verify", "1", "--repair"});  // the seal still stands in the way
  CHECK(stale.sqlstate(precious_write) == "RS001");
  fleet.expect(1, {"cleanup", "--now"});
  CHECK(stale.value("SELECT count(*) FROM notes WHERE body = 'precious'") == "1");
  fleet.ok({"verify", "1", "--reseal"});
  fleet.ok({"cleanup", "--now"});
  fleet.ok({"verify"});
}

TEST_CASE("an old copy that has what its owner lost in a failover is kept", "[E10]") {
  FailingFleet failing("s1");
  const Fleet& fleet = failing.fleet();
  fleet.ok({"move", "1", "--to", "s1"});
  Process worker = fleet.start({"worker"});
  fleet["s1"].app().run("INSERT INTO notes (tenant_id) VALUES (1)");
  REQUIRE(wait_until([&] { return fleet["main"].count("notes", "tenant_id = 1") == 2; }));
  failing.disconnect_standby();
  fleet["s1"].app().run(precious_write);
  REQUIRE(wait_until([&] { return fleet["main"].count("notes", precious_row) == 1; }));
  worker.signal(SIGKILL);
  worker.wait();
  failing.fail_over();

  fleet.expect_problem(1, "lost-commits", {"rollback", "1"});
  CHECK(fleet["main"].count("notes", precious_row) == 1);
  fleet.ok({"abort", "1"});
  CHECK(
      fleet.expect_problem(1, "alarm", {"status", "--check"}).output_contains("has lost commits"));
  fleet.expect(1, {"cleanup", "--now"});
  CHECK(fleet["main"].count("notes", precious_row) == 1);
}

TEST_CASE("a publication that a failover brings back is dropped, and no other") {
  FailingFleet failing("main");
  const Fleet& fleet = failing.fleet();
  fleet["main"].run("CREATE PUBLICATION pgreshard_of_another_fleet_1");
  Process move = fleet.freeze_at("cutover-resumed", {"move", "1", "--to", "s1"});
  failing.disconnect_standby();
  move.thaw();
  REQUIRE(move.wait().code == 0);
  failing.fail_over();
  Client source(failing.new_primary().url(fleet["main"].name(), app_role));
  const std::string publications =
      "SELECT string_agg(pubname, ' ' ORDER BY oid) FROM pg_publication";
  REQUIRE(source.value(publications).contains("_roots"));

  fleet.ok({"resume"});
  CHECK(source.value(publications) == "pgreshard_of_another_fleet_1");
}

TEST_CASE("a slot that a shard returns with is dropped, and no other") {
  const InstalledFleet fleet({.schema = make_ledger_schema()});
  const std::string ours = fleet["main"].value("SELECT 'pgreshard_' || id FROM pgreshard.fleet");
  for (const std::string& name : {ours + "_7", ours + "_of_the_application"}) {
    fleet["s1"].run("SELECT pg_create_logical_replication_slot('" + name + "', 'pgoutput')");
  }

  fleet.ok({"resume"});

  CHECK(fleet["s1"].list_slots_and_publications() ==
        std::vector{"slot " + ours + "_of_the_application"});
}

TEST_CASE("resume is not done until it has seen every shard") {
  Server server;
  const InstalledFleet fleet(
      {.schema = make_ledger_schema(), .shards = {{"main"}, {"s1", "", &server}}});
  server.stop();
  CHECK(fleet.expect_problem(3, "guards.unchecked", {"resume"}).output_contains("s1"));
  server.start();
  fleet.ok({"resume"});
}

}  // namespace pgreshard::test
