#include <regex>

#include "tests/fence/scenario.hpp"

namespace pgreshard::test {
namespace {

// The requests that a move's own sessions send to a shard, from the construction on.
class RequestLog {
 public:
  explicit RequestLog(const Database& shard)
      : shard_(shard), offset_(shard.server().log().size()) {}

  // Precondition: the move is frozen, and the database has log_statement = all.
  [[nodiscard]] std::vector<std::string> read_requests() const {
    const auto pids = shard_.admin().column(
        R"(SELECT pid FROM pg_stat_activity WHERE application_name ~ '^pgreshard_\S+ \d+$')");
    const std::string log = shard_.server().log().substr(offset_);
    const std::regex request(R"(\[(\d+)\].*LOG:  (statement|execute [^:]*): (.*))");
    std::vector<std::string> requests;
    for (std::sregex_iterator match(log.begin(), log.end(), request), end; match != end; ++match) {
      if (std::ranges::contains(pids, match->str(1))) {
        requests.push_back(match->str(3));
      }
    }
    return requests;
  }

 private:
  const Database& shard_;
  std::size_t offset_;
};

}  // namespace

TEST_CASE("a pause makes few round trips") {
  const InstalledFleet fleet({.schema = R"(
      CREATE TABLE orders (tenant_id int, id serial, total int, PRIMARY KEY (tenant_id, id));
      INSERT INTO orders (tenant_id) VALUES (1), (2))",
                              .config = "tenant: {column: tenant_id}\nmove: {max_pause: 60s}"});
  for (const char* shard : {"main", "s1"}) {
    fleet[shard].admin().run(
        fmt::format("ALTER DATABASE {} SET log_statement = 'all'", fleet[shard].name()));
  }
  Process move = fleet.start(
      move_first(), {{"PGRESHARD_FAILPOINT", "cutover-paused:freeze,cutover-opened:freeze"}});
  move.wait_until_frozen();
  fleet["main"].app().run(
      "UPDATE orders SET total = 1 WHERE tenant_id = 1; INSERT INTO orders VALUES (1)");
  const RequestLog source(fleet["main"]);
  const RequestLog destination(fleet["s1"]);
  move.thaw();
  move.wait_until_frozen();

  // Close, snapshot and marker; and beside those two, the flush and the sequences' positions.
  const auto on_source = source.read_requests();
  // Lock, beside the marker. Then begin, UPDATE, COPY, commit and open; and beside them, a
  // sequence's top-up.
  const auto on_destination = destination.read_requests();
  CAPTURE(on_source, on_destination);
  CHECK(on_source.size() == 5);
  CHECK(on_destination.size() == 7);
  move.thaw();
  require_exit(move, 0);
}

TEST_CASE("a pause notices a catalog change that leaves nothing in the stream") {
  const std::string change =
      GENERATE("ALTER TABLE events ATTACH PARTITION loose_events FOR VALUES FROM (200) TO (300)",
               "ALTER TABLE events DETACH PARTITION early_events; DROP TABLE early_events",
               "ALTER TABLE orders ALTER total TYPE int USING 7");
  const Shop fleet("max_pause: 60s");
  fleet["s1"].run("CREATE TABLE other_events PARTITION OF events DEFAULT");
  Process move = fleet.freeze_at("cutover-paused", move_first());
  fleet["main"].run(
      "CREATE TABLE loose_events (LIKE events); INSERT INTO loose_events VALUES (200, 1);" +
      change + (change.contains("ATTACH") ? "" : "; DROP TABLE loose_events"));
  move.thaw();
  const Outcome outcome = move.wait();
  INFO(outcome);
  REQUIRE(outcome.code == 0);
  require_same_rows(fleet["main"], fleet["s1"], {"orders"}, "tenant_id = 1");
  const std::string events = "SELECT id FROM events WHERE tenant_id = 1 ORDER BY 1";
  CHECK(fleet["s1"].admin().rows(events) == fleet["main"].admin().rows(events));
}

TEST_CASE("replay plans only the partitions that a small batch changes") {
  const InstalledFleet fleet({.schema = R"(
      CREATE TABLE events (tenant_id int, day timestamptz, code char(3), total int,
                           PRIMARY KEY (tenant_id, day, code)) PARTITION BY LIST (day);
      DO $$ BEGIN FOR n IN 1..20 LOOP
        EXECUTE format('CREATE TABLE events_%s PARTITION OF events FOR VALUES IN (%L)', n,
                       to_timestamp(n));
      END LOOP; END $$;
      INSERT INTO events SELECT 1, to_timestamp(n), 'a,"', 0 FROM generate_series(1, 20) n)"});
  fleet.ok(move_first({"--until", "backfill"}));
  fleet["main"].app().run(
      "UPDATE events SET total = 1 WHERE day = to_timestamp(1);"
      "DELETE FROM events WHERE day = to_timestamp(2)");
  // Planning an UPDATE or DELETE of this partition would wait for the lock.
  Client blocker = fleet["s1"].owner();
  blocker.run("BEGIN; LOCK events_20 IN SHARE MODE");
  fleet.ok(move_first({"--until", "replay"}));
  blocker.run("ROLLBACK");
  require_same_rows(fleet["main"], fleet["s1"], {"events"}, "tenant_id = 1");
}

TEST_CASE("the route is not committed before the closed guard has reached a synchronous standby") {
  Server primary;
  const InstalledFleet fleet({.schema = make_ledger_schema(1, 1),
                              .config = "tenant: {column: tenant_id}\nmove: {max_pause: 60s}",
                              .shards = {{.name = "main"}, {.name = "s1", .server = &primary}}});
  fleet.ok(move_first());
  Process rollback = fleet.freeze_at("cutover-paused", {"rollback", "1"});
  const auto set_standby_names = [&](const std::string& names) {
    primary.admin().run("ALTER SYSTEM SET synchronous_standby_names = " + literal(names));
    primary.admin().run("SELECT pg_reload_conf()");
  };
  set_standby_names("absent");
  REQUIRE(wait_until(
      [&] { return primary.admin().value("SHOW synchronous_standby_names") == "absent"; }));
  // Commits wait only once the checkpointer has seen the setting too.
  Client probe = primary.admin();
  probe.send(R"(DO $$ BEGIN LOOP
      PERFORM pg_logical_emit_message(true, 'probe', ''), pg_sleep(0.01); COMMIT;
    END LOOP; END $$)");
  const auto wait_for_waiters = [&](std::int64_t count) {
    return wait_until(
        [&] { return fleet["s1"].count("pg_stat_activity", "wait_event = 'SyncRep'") >= count; });
  };
  REQUIRE(wait_for_waiters(1));
  rollback.thaw();
  REQUIRE(wait_for_waiters(2));
  CHECK(fleet["s1"].owner().value("SELECT state FROM pgreshard.guards") == "closed");
  CHECK(fleet["main"].owner().value("SELECT write_shard FROM pgreshard.route('1')") == "s1");
  set_standby_names("");
  require_exit(rollback, 0);
}

}  // namespace pgreshard::test
