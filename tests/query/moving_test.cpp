#include "tests/move/scenario.hpp"
#include "tests/query/shop.hpp"

namespace pgreshard::test {
namespace {

// One for each way. Each gives the first tenant's entries, and what its balances say they are.
const std::vector<std::string> ledger_queries{
    "SELECT (SELECT count(*) FROM entries WHERE tenant_id = 1) entries, "
    "(SELECT sum(balance) FROM accounts WHERE tenant_id = 1) balance",
    "SELECT (SELECT count(*) - 4000 FROM entries) entries, "
    "(SELECT sum(balance) - 4000 FROM accounts) balance",
    "SELECT count(*) - 4000 entries, (SELECT sum(balance) - 4000 FROM accounts) balance "
    "FROM (SELECT * FROM entries) e"};

// Reads the owner directly, before and after, since entries are only ever added.
void check_ledger_answers(const InstalledLedger& fleet) {
  const auto entries = [&] {
    return std::max(fleet["main"].count("entries", "tenant_id = 1"),
                    fleet["s1"].count("entries", "tenant_id = 1"));
  };
  for (const std::string& sql : ledger_queries) {
    INFO(sql);
    const std::int64_t before = entries();
    const auto answer = fleet.json({"query", sql}).at(0);
    CHECK(answer.at("entries") == answer.at("balance"));
    CHECK(answer.at("entries") >= before);
    CHECK(answer.at("entries") <= entries());
  }
}

}  // namespace

TEST_CASE("each row counts once under live writes, wherever a move is killed") {
  const InstalledLedger fleet;
  allow_views(fleet, ledger_queries.back());
  Ledger ledger(fleet);
  const auto check_after_kill = [&](const std::string& point, const Arguments& command) {
    INFO(point);
    fleet.kill_at(point, command);
    check_ledger_answers(fleet);
  };
  for (const char* point :
       {"backfill-chunk", "replay-stored", "cutover-closed", "cutover-routed"}) {
    check_after_kill(point, move_first());
  }
  fleet.ok(move_first());
  ledger.wait_for_writes();
  check_ledger_answers(fleet);
  // Both shards claim the tenant now, and only home has its latest writes.
  check_after_kill("cutover-opened", {"rollback", "1"});
  fleet["main"].app().run(insert_entry("after the rollback"));
  check_ledger_answers(fleet);
  fleet.ok({"rollback", "1"});
  ledger.stop();
  check_after_kill("cleanup-batch", {"cleanup", "1", "--now"});
}

TEST_CASE("a cutover between a query's snapshots neither hides nor doubles a tenant") {
  const InstalledLedger fleet("hold: 0s, max_pause: 60s");
  allow_views(fleet, ledger_queries.back());
  // Home's snapshot is taken first, or only the route has been read.
  const auto [sql, point] = GENERATE(table<std::size_t, const char*>(
      {{0, "query-routed"}, {1, "query-snapshot"}, {2, "query-snapshot"}}));
  INFO(ledger_queries[sql]);
  int entries = 2000;
  for (const std::string shard : {"s1", "main"}) {
    Process move = fleet.freeze_at("cutover-closed", {"move", "1", "--to", shard});
    Process query = fleet.freeze_at(point, {"query", "--json", ledger_queries[sql]});
    move.thaw();
    require_exit(move, 0);
    fleet[shard].app().run(insert_entry("on " + shard));
    query.thaw();
    const Outcome outcome = query.wait();
    INFO(outcome);
    ++entries;
    CHECK(outcome.json() == nlohmann::json{{{"entries", entries}, {"balance", entries}}});
  }
}

}  // namespace pgreshard::test
