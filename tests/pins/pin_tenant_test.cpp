#include "tests/pins/scenario.hpp"
#include "tests/split/shop.hpp"

namespace pgreshard::test {

TEST_CASE("a pin redirects the statements that the fence cannot see on a stale route", "[H1]") {
  const InstalledFleet fleet(
      {.schema = "CREATE TABLE orders (id int PRIMARY KEY, tenant_id int, total int);"
                 "CREATE TABLE notes (id int PRIMARY KEY, order_id int);"
                 "INSERT INTO orders VALUES (1, 1, 0), (2, 2, 0)",
       .config = "tenant: {column: tenant_id}\naccept: {unique_per_shard: all}\n"
                 "tables: {notes: {via: {table: orders, join: {order_id: id}}}}"});
  fleet.ok(move_first());
  fleet["s1"].app().run(build_pin() + "; INSERT INTO orders VALUES (10, 1, 0); COMMIT");

  for (const std::string statement :
       {"UPDATE orders SET total = 1 WHERE id = 10", "DELETE FROM orders WHERE id = 10",
        "SELECT FROM orders WHERE id = 10",
        "INSERT INTO orders VALUES (1, 1, 0) ON CONFLICT DO NOTHING",
        "INSERT INTO notes VALUES (10, 10)"}) {
    INFO(statement);
    CHECK(get_sqlstate(fleet["main"], "BEGIN;" + statement) == "");
    CHECK(get_sqlstate(fleet["main"], build_pin() + ";" + statement) == "RS001");
    CHECK(get_sqlstate(fleet["s1"], build_pin() + ";" + statement) == "");
  }
  for (const std::string& mode : list_transaction_modes()) {
    INFO(mode);
    CHECK(get_sqlstate(fleet["main"], build_pin("'1'", mode)) == "RS001");
    CHECK(get_sqlstate(fleet["s1"], build_pin("'1'", mode)) == "");
    CHECK(get_sqlstate(fleet["main"], build_pin("'2'", mode)) == "");
    CHECK(get_sqlstate(fleet["s1"], build_pin("'2'", mode)) == "RS001");
  }

  CHECK(get_sqlstate(fleet["s1"], build_pin("' 001', 'unused key'")) == "");
  CHECK(get_sqlstate(fleet["main"], build_pin("'one'")) == "22P02");
  CHECK(get_sqlstate(fleet["main"], build_pin("NULL")) == "22004");
  try {
    fleet["main"].app().run(build_pin("'001'"));
    FAIL("the pin returned on the old shard");
  } catch (const SqlFailure& failure) {
    CHECK(nlohmann::json::parse(failure.detail) ==
          nlohmann::json{
              {"tenant", "1"}, {"shard", "s1"}, {"epoch", fleet.json({"route", "1"}).at("epoch")}});
  }
}

TEST_CASE("a pin normalizes a UUID, and leaves a text tenant as it is", "[H1]") {
  const std::string type = GENERATE("uuid", "text");
  const std::string tenant = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11";
  const InstalledFleet fleet(
      {.schema = "CREATE TABLE orders (tenant_id " + type + " PRIMARY KEY)"});
  fleet.ok({"place", tenant, "--to", "s1"});
  CHECK(get_sqlstate(fleet["main"], build_pin(literal(tenant) + " COLLATE \"C\"")) == "RS001");
  CHECK(get_sqlstate(fleet["main"], build_pin("upper(" + literal(tenant) + ")")) ==
        (type == "uuid" ? "RS001" : ""));
}

TEST_CASE("a pin waits through a cutover on both shards, and does not block it", "[H1]") {
  const Shop fleet("max_pause: 60s");
  Process move = fleet.freeze_at("cutover-prepared", move_first());
  Client writer = fleet["main"].app();
  writer.run(build_pin());
  // An owner change makes the pause wait for the transactions with older snapshots.
  writer.run("UPDATE orders SET tenant_id = 1 WHERE id = 2");
  move.thaw();
  REQUIRE(wait_until([&] {
    return fleet["main"].count("pg_locks", "locktype = 'advisory' AND NOT granted") > 0;
  }));

  std::map<std::string, std::pair<WaitingPin, WaitingPin>> pins;
  for (const std::string& mode : list_transaction_modes()) {
    pins.try_emplace(mode, WaitingPin(fleet["main"], mode), WaitingPin(fleet["s1"], mode));
  }
  CHECK(get_sqlstate(fleet["main"], build_pin("'2'")) == "");
  writer.run("INSERT INTO notes VALUES (10, 1); COMMIT");
  const Outcome outcome = move.wait();
  REQUIRE(outcome.code == 0);
  CHECK_FALSE(outcome.has_event("retry.cutover"));

  for (auto& [mode, pair] : pins) {
    INFO(mode);
    auto& [on_source, on_destination] = pair;
    const bool is_read_committed = mode.contains(read_committed);
    CHECK(on_source.wait_for_sqlstate() == (is_read_committed ? "RS001" : "40001"));
    REQUIRE(on_destination.wait_for_sqlstate() == (is_read_committed ? "" : "40001"));
    if (is_read_committed) {
      CHECK(on_destination.get_client().rows(
                "SELECT count(*), current_setting('lock_timeout') FROM notes") ==
            Rows{{"3", "1ms"}});
    }
  }
}

TEST_CASE("after a kill in the pause, a pin times out or waits for the recovery", "[H1]") {
  const std::string failpoint = GENERATE("cutover-closed", "cutover-routed");
  const bool is_routed = failpoint == "cutover-routed";
  const Shop fleet;
  fleet.kill_at(failpoint, move_first());
  const std::string short_timeout = "SET pgreshard.pin_timeout = '20ms';";
  for (const char* shard : {"main", "s1"}) {
    CHECK(get_sqlstate(fleet[shard], short_timeout + build_pin()) == "RS002");
  }
  WaitingPin on_source(fleet["main"]);
  WaitingPin on_destination(fleet["s1"]);
  // This one waits behind the polling backend.
  CHECK(get_sqlstate(fleet["main"],
                     short_timeout + build_pin("'1'", "ISOLATION LEVEL SERIALIZABLE")) == "RS002");

  fleet.ok(is_routed ? move_first() : Arguments{"abort", "1"});
  CHECK(on_source.wait_for_sqlstate() == (is_routed ? "RS001" : ""));
  CHECK(on_destination.wait_for_sqlstate() == (is_routed ? "" : "RS001"));
}

TEST_CASE("a cutover gives way to a long pinned transaction, and names it", "[H1]") {
  const Shop fleet("max_pause: 100ms");
  Process move = fleet.freeze_at("cutover-prepared", move_first());
  std::list<Client> clients;
  for (const std::string& mode : list_transaction_modes()) {
    clients.push_back(fleet["main"].app());
    clients.back().run(build_pin("'1'", mode));
  }
  const std::string pid = get_pid(clients.front());
  move.thaw();
  require_blocked_by(fleet, move, pid);

  // The aborted attempt has changed the guard's row, which must not fail a pinned transaction.
  int note_id = 10;
  for (Client& client : clients) {
    if (client.value("SHOW transaction_read_only") == "off") {
      client.run(fmt::format("INSERT INTO notes VALUES ({}, 1)", note_id++));
    }
    client.run(&client == &clients.front() ? "PREPARE TRANSACTION 'pinned'" : "COMMIT");
  }
  require_blocked_by(fleet, move, "prepared transaction");
  clients.front().run("COMMIT PREPARED 'pinned'");
  require_exit(move, 0);
  CHECK(fleet["s1"].count("notes", "id >= 10") == 3);
}

TEST_CASE("a pin follows a split tenant's key, and a split waits for earlier pins", "[H1]") {
  const SplitShop shop("1h");
  Client early = shop["main"].app();
  const std::string pid = get_pid(early);
  early.run(build_pin("'1', '3'"));
  Process split = shop.start(split_first());
  require_blocked_by(shop, split, pid);
  early.run("COMMIT");
  require_exit(split, 0);

  const std::map<std::string, std::string> expected_shards{
      {"NULL", "main"}, {"'2'", "main"}, {"'3'", "s1"}, {"'003'", "s1"}, {"'1'", "s2"}};
  for (const auto& [key, expected_shard] : expected_shards) {
    for (const std::string shard : {"main", "s1", "s2"}) {
      INFO("key " << key << " on " << shard);
      CHECK(get_sqlstate(shop[shard], build_pin("'01', " + key)) ==
            (shard == expected_shard ? "" : "RS001"));
    }
  }
}

TEST_CASE("a pin is refused on a standby") {
  Server primary;
  const InstalledFleet fleet(
      {.schema = make_ledger_schema(1, 1), .shards = {{.name = "main", .server = &primary}}});
  const auto standby = primary.standby();
  CHECK(Client(standby->url(fleet["main"].name(), app_role)).sqlstate(build_pin()) == "55000");
}

}  // namespace pgreshard::test
