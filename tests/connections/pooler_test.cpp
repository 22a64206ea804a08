#include "tests/faults/proxy.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/pgbouncer.hpp"

namespace pgreshard::test {
namespace {

constexpr const char* read_session_state = R"(
  SELECT name, setting FROM pg_settings
  UNION ALL SELECT 'backend', pg_backend_pid()::text
  UNION ALL SELECT 'prepared statements', count(*)::text FROM pg_prepared_statements
  UNION ALL SELECT 'advisory locks', count(*)::text FROM pg_locks
            WHERE locktype = 'advisory' AND pid = pg_backend_pid())";

// Every client of the returned URL gets the same backend of `database`.
std::string add_shared_pool(const Pooler& pooler, const Database& database) {
  write_file(pooler.file(),
             fmt::format("[databases]\nshared = host=127.0.0.1 port={} dbname={} user={} "
                         "pool_size=1\n",
                         database.server().port(), database.name(), owner_role));
  pooler.console().run("RELOAD");
  return pooler.url("shared");
}

void replace_in_config(const Fleet& fleet, const std::string& from, const std::string& to) {
  const auto path = fleet.directory() / "pgreshard.yaml";
  std::string config = read_file(path);
  write_file(path, config.replace(config.find(from), from.size(), to));
}

}  // namespace

TEST_CASE("a URL that leads through a transaction pool is refused, and the pool is unchanged",
          "[F3]") {
  Fleet fleet({.schema = make_ledger_schema(2, 3)});
  const Database other_database(Server::shared(), "ENCODING 'LATIN1' LOCALE 'C'");
  const Pooler pooler;
  std::string url;
  std::vector<Arguments> commands{{"check"}, {"install"}};
  SECTION("init --source") {
    url = add_shared_pool(pooler, fleet["main"]);
    commands = {{"init", "--force", "--source", url, "--tenant-column", "tenant_id"}};
  }
  SECTION("home, which holds the directory and the history") {
    fleet.ok({"install"});
    url = add_shared_pool(pooler, fleet["main"]);
    replace_in_config(fleet, fleet["main"].url(), url);
    commands.insert(commands.end(),
                    {{"status"}, {"move", "1", "--to", "s1"}, {"query", "SELECT 1"}});
  }
  SECTION("another shard") {
    url = add_shared_pool(pooler, fleet["s1"]);
    replace_in_config(fleet, fleet["s1"].url(), url);
  }
  SECTION("a separate directory") {
    url = add_shared_pool(pooler, other_database);
    fleet.configure(fmt::format("tenant: {{column: tenant_id}}\ndirectory: {{url: '{}'}}", url));
  }
  SECTION("a mirror") {
    fleet.ok({"install"});
    url = add_shared_pool(pooler, other_database);
    commands = {{"mirror", "--once", "--to", url}};
  }
  Client application(url);
  const Rows state_before = application.rows(read_session_state);
  for (Arguments command : commands) {
    INFO(command.front());
    command.emplace_back("--json");
    const Outcome outcome = fleet.run(command);
    INFO(outcome);
    std::vector<std::string> changed_settings;
    for (const Row& setting : application.rows(read_session_state)) {
      if (!std::ranges::contains(state_before, setting)) changed_settings.push_back(setting[0]);
    }
    REQUIRE(changed_settings == std::vector<std::string>());
    CHECK(outcome.code == 1);
    CHECK(outcome.get_error_codes().contains("connection.pooler"));
  }
}

TEST_CASE("a TCP proxy is not taken for a pooler", "[F3]") {
  const Fleet fleet({.schema = make_ledger_schema(2, 3)});
  const Proxy proxy(fleet, "main");
  fleet.ok({"install"});
  fleet.ok({"move", "1", "--to", "s1"});
  require_same_rows(fleet["main"], fleet["s1"], {"entries"}, "tenant_id = 1");
}

}  // namespace pgreshard::test
