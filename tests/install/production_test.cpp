#include <map>

#include "tests/install/scenario.hpp"

namespace pgreshard::test {
namespace {

// A visit's id is a timestamp with 10 bits of a counter, so the counter's step must stay 1.
constexpr const char* store_tables = R"(
CREATE TABLE stores (id bigserial PRIMARY KEY, tenant_id bigint NOT NULL, name text NOT NULL);
CREATE INDEX ON stores (tenant_id);
CREATE SEQUENCE visit_counter;
CREATE TABLE visits (
    id bigint PRIMARY KEY DEFAULT (floor(extract(epoch FROM clock_timestamp()) * 1000)::bigint << 10)
                                  | (nextval('visit_counter') % 1024),
    store bigint NOT NULL REFERENCES stores,
    note text);
CREATE INDEX ON visits (store);
)";

// The index's function finds another one through the caller's search path.
constexpr const char* store_index_and_rows = R"(
CREATE FUNCTION strip_spaces(text) RETURNS text LANGUAGE sql IMMUTABLE AS $$SELECT replace($1, ' ', '')$$;
INSERT INTO stores (tenant_id, name) VALUES (1, 'Store 1'), (2, 'Store 2');
CREATE FUNCTION normalize_name(text) RETURNS text LANGUAGE sql IMMUTABLE AS 'SELECT lower(strip_spaces($1))';
)";

// PostgreSQL 17 builds indexes under a fixed search path, so the function has its own meanwhile.
constexpr const char* create_name_index = R"(
ALTER FUNCTION normalize_name SET search_path = public;
CREATE INDEX ON stores (normalize_name(name));
ALTER FUNCTION normalize_name RESET search_path;
)";

// Runs each remedy's SQL if it has any, and otherwise makes the change to the configuration that it
// names.
void apply_remedies(Fleet& fleet, std::string config) {
  std::map<std::string, std::vector<std::string>> accepted;
  std::string sequences;
  for (const nlohmann::json& error : get_check_errors(fleet)) {
    const std::string remedy = error.at("remedy");
    std::smatch match;
    if (const std::string statements = get_remedy_sql(error); !statements.empty()) {
      fleet["main"].admin().run(statements);
    } else if (std::regex_search(remedy, match, std::regex("`(sequences: .*)`"))) {
      sequences = match.str(1);
    } else if (std::regex_search(remedy, match, std::regex(R"(list (\S+) under accept\.(\w+))"))) {
      accepted[match.str(2)].push_back(match.str(1));
    } else {
      FAIL("cannot apply the remedy of " << error);
    }
  }
  config += sequences + "\naccept:\n";
  for (const auto& [key, names] : accepted) {
    config += fmt::format("  {}: [{}]\n", key, fmt::join(names, ", "));
  }
  fleet.configure(config);
}

void record_visits(const Database& shard, int tenant) {
  Client app = shard.app();
  const std::string store = app.value(fmt::format(
      "SELECT id FROM stores WHERE normalize_name(name) = 'store{0}' AND tenant_id = {0}", tenant));
  app.run(
      fmt::format("INSERT INTO visits (store) SELECT {0} FROM generate_series(1, 1000);"
                  "UPDATE visits SET note = 'seen' WHERE store = {0} AND note IS NULL;"
                  "INSERT INTO stores (tenant_id, name) VALUES ({1}, 'Branch')",
                  store, tenant));
}

}  // namespace

TEST_CASE("backups, a subscriber, function-based indexes and generated ids outlast a move",
          "[F1][F2][F4][F5]") {
  ServerWithRoles source_server;
  ServerWithRoles destination_server;
  const std::string config = "tenant: {column: tenant_id}\ntables: {visits: {via: stores}}\n";
  Fleet fleet(
      {.schema = make_ledger_schema() + store_tables + store_index_and_rows + create_name_index,
       .config = config,
       .shards = {{.name = "main", .server = &source_server},
                  {.name = "s1", .server = &destination_server}}});
  const Database& home = fleet["main"];
  assign_roles(home);
  assign_roles(fleet["s1"]);
  home.admin().run("CREATE PUBLICATION everything FOR ALL TABLES");
  const Subscriber subscriber(Server::shared(), home, make_ledger_schema(0) + store_tables,
                              "everything");

  int round_count = 0;
  const auto require_all_working = [&](const std::string& stage, const std::string& owner) {
    INFO("after " << stage);
    record_visits(fleet[owner], 1);
    record_visits(home, 2);
    ++round_count;
    subscriber.require_caught_up(home, "visits");
    for (const std::string& shard : std::set<std::string>{"main", owner}) {
      const Database restored(fleet[shard].server());
      assign_roles(restored);
      // pg_restore's empty search path cannot build the function-based index, with or without us.
      restore_backup(create_backup(fleet[shard], "backup_grants"), restored, "dba",
                     {"--section=pre-data", "--section=data", "--no-publications"});
      require_same_rows(fleet[shard], restored, {"stores", "visits"});
    }
  };
  Ledger moving(fleet, {.tenant = 1, .isolations = {read_committed}});
  Ledger bystander(fleet, {.tenant = 2, .isolations = {read_committed}});
  require_all_working("setup", "main");

  apply_remedies(fleet, config);
  fleet.ok({"check"});
  fleet.ok({"install"});
  require_all_working("install", "main");
  fleet.ok({"move", "1", "--to", "s1", "--until", "replay"});
  require_all_working("the backfill", "main");
  fleet.ok({"move", "1", "--to", "s1"});
  require_all_working("the cutover", "s1");
  fleet.ok({"cleanup", "--now"});
  require_all_working("the cleanup", "s1");

  moving.require_intact(fleet["s1"]);
  bystander.require_intact(home);
  CHECK(bystander.errors().empty());
  CHECK(home.count("visits") == 1000 * round_count);
  CHECK(fleet["s1"].count("visits") == 1000 * round_count);
  subscriber.require_caught_up(home, "entries");
  fleet.ok({"verify"});
}

}  // namespace pgreshard::test
