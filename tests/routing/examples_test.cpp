#include <sstream>

#include "tests/move/scenario.hpp"

namespace pgreshard::test {
namespace {

std::vector<std::string> get_printed_tokens(const Process& client) {
  std::vector<std::string> tokens;
  std::istringstream lines(client.out());
  for (std::string line; std::getline(lines, line);) tokens.push_back(line);
  return tokens;
}

void wait_for_tokens(Process& client) {
  const std::size_t expected = get_printed_tokens(client).size() + 3;
  const bool written = wait_until(
      [&] { return !client.running() || get_printed_tokens(client).size() >= expected; });
  INFO(client.err());
  REQUIRE((written && client.running()));
}

}  // namespace

TEST_CASE("the example client writes through a cutover and a rollback", "[H1]") {
  const InstalledFleet fleet({.schema =
                                  "CREATE TABLE entries (id bigserial PRIMARY KEY, "
                                  "tenant_id int NOT NULL, token text NOT NULL);"
                                  "INSERT INTO entries (tenant_id, token) VALUES (1, 'first')",
                              .config = "tenant: {column: tenant_id}\nmove: {max_pause: 60s}"});
  Process client(Launch{
      .command = {get_build_directory() / "example_client", fleet["main"].url(app_role), "1",
                  "main=" + fleet["main"].url(app_role), "s1=" + fleet["s1"].url(app_role)}});
  wait_for_tokens(client);
  Process move = fleet.freeze_at("cutover-closed", move_first());
  REQUIRE(wait_until([&] {
    return fleet["main"].count(
               "pg_stat_activity",
               "usename = 'app' AND wait_event = 'PgSleep' AND query ~ 'pin_tenant'") == 1;
  }));
  move.thaw();
  require_exit(move, 0);
  wait_for_tokens(client);
  fleet.ok({"rollback", "1"});
  wait_for_tokens(client);

  client.kill();
  const auto acknowledged = get_printed_tokens(client);
  auto stored =
      fleet["main"].admin().column("SELECT token FROM entries WHERE token ~ '^cpp-' ORDER BY id");
  // It may have been killed between a commit and its line.
  if (stored.size() == acknowledged.size() + 1) stored.pop_back();
  CHECK(stored == acknowledged);
}

TEST_CASE("a consumer on a second slot tells copies and cleanups from real writes") {
  InstalledLedger fleet;
  fleet.configure("tenant: {column: tenant_id}\nmove: {hold: 0s}\naccept: {slots: [audit]}");
  for (const char* shard : {"main", "s1"}) {
    fleet[shard].run("SELECT pg_create_logical_replication_slot('audit', 'test_decoding')");
  }
  fleet.ok(move_first());
  REQUIRE(fleet.read_rows_on("main") == 0);
  fleet["main"].app().run("DELETE FROM drafts WHERE tenant_id = 2 AND account = 0");
  fleet["s1"].app().run("DELETE FROM drafts WHERE tenant_id = 1 AND account = 0");

  for (const char* shard : {"main", "s1"}) {
    const auto changes = fleet[shard].owner().column(
        read_file(get_source_path("examples/clients/real_changes.sql")));
    REQUIRE(changes.size() == 1);
    CHECK_THAT(changes[0], Catch::StartsWith("table public.drafts: DELETE"));
  }
}

}  // namespace pgreshard::test
