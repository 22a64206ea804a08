#include "tests/routing/pgbouncer_scenario.hpp"

namespace pgreshard::test {
namespace {

constexpr const char* enum_schema = R"(CREATE TYPE mood AS ENUM ('calm');
    CREATE TABLE notes (tenant_id int PRIMARY KEY, mood mood);
    INSERT INTO notes VALUES (1, 'calm'), (2, 'calm'))";

// Both shards are on one server, so the enum has a different OID on each.
struct EnumFleet : Fleet {
  explicit EnumFleet(const std::string& config)
      : Fleet({.schema = enum_schema,
               .config = config,
               .shards = {{.name = "main"}, {.name = "s1", .server = &Server::shared()}}}) {
    ok({"install"});
  }
};

constexpr const char* mood_oid = "SELECT 'mood'::regtype::oid";

bool is_connected(Client& client) {
  try {
    client.run("SELECT");
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

}  // namespace

TEST_CASE("no client of PgBouncer reaches a shard with other type OIDs than it has read", "[H9]") {
  const Pooler pooler;
  const EnumFleet fleet(format_pooled_config({pooler.entry(with_read_alias)}, "max_lag: 1h"));
  REQUIRE(fleet["main"].app().value(mood_oid) != fleet["s1"].app().value(mood_oid));
  Client writer(pooler.url("tenant_1"));
  Client reader(pooler.url("tenant_1_ro"));
  Client bystander(pooler.url("tenant_2"));
  REQUIRE((is_connected(writer) && is_connected(reader) && is_connected(bystander)));

  fleet.ok(move_first({"--until", "flip"}));
  CHECK_FALSE(is_connected(reader));
  CHECK(is_connected(writer));
  Client flipped_reader(pooler.url("tenant_1_ro"));
  CHECK(flipped_reader.value(mood_oid) == fleet["s1"].app().value(mood_oid));

  fleet.ok(move_first());
  CHECK_FALSE(is_connected(writer));
  CHECK(is_connected(flipped_reader));
  Client new_writer(pooler.url("tenant_1"));
  CHECK(new_writer.value(mood_oid) == fleet["s1"].app().value(mood_oid));

  // Here the recovery repoints the alias.
  fleet.kill_at("cutover-routed", {"rollback", "1"});
  fleet.ok({"rollback", "1"});
  CHECK_FALSE(is_connected(new_writer));
  CHECK(is_connected(bystander));
  CHECK(pooler.list_paused_aliases().empty());
}

TEST_CASE("a read alias that a killed client reset left paused is resumed", "[H9][E7]") {
  const Pooler pooler;
  const EnumFleet fleet(format_pooled_config({pooler.entry(with_read_alias)}, "max_lag: 1h"));
  fleet.kill_at("router-clients-killed", move_first({"--until", "flip"}));
  REQUIRE(pooler.list_paused_aliases() == Row{"tenant_1_ro"});
  fleet.ok({"abort", "1"});
  REQUIRE(pooler.list_paused_aliases().empty());
  CHECK(pooler.get_alias_database("tenant_1_ro") == fleet["main"].name());
}

TEST_CASE("a cutover that loads a killed cutover's route resets that tenant's clients", "[H9]") {
  const Pooler pooler;
  Server first;
  Server second;
  const Fleet fleet({.schema = enum_schema,
                     .config = format_pooled_config({pooler.entry()}, "max_pause: 60s"),
                     .shards = {{"main"}, {"s1", "", &first}, {"s2", "", &second}}});
  fleet.ok({"install"});
  // Two new servers assign the same OIDs, so a cutover between them needs no reset of its own.
  REQUIRE(fleet["s1"].app().value(mood_oid) == fleet["s2"].app().value(mood_oid));
  REQUIRE(fleet["main"].app().value(mood_oid) != fleet["s1"].app().value(mood_oid));
  fleet.ok({"move", "2", "--to", "s1"});
  fleet.ok({"cleanup", "2", "--now"});

  Client writer(pooler.url("tenant_1"));
  REQUIRE(is_connected(writer));

  Process other = fleet.freeze_at("router-checked", {"move", "2", "--to", "s2"});
  fleet.kill_at("cutover-routed", move_first());
  other.thaw();
  require_exit(other, 0);
  fleet.ok({"resume"});
  CHECK_FALSE(is_connected(writer));
}

TEST_CASE("a command router is refused for other type OIDs, until they are accepted", "[H9]") {
  const Pooler pooler;
  const std::string config = fmt::format(
      "tenant: {{column: tenant_id}}\nrouter: {{pgbouncer: [{}], "
      "command: [{{pause: ['true'], repoint: ['true'], resume: ['true']}}]}}\n",
      pooler.entry());
  EnumFleet fleet(config);
  Client writer(pooler.url("tenant_1"));
  fleet.expect_error(1, "router.type-oids", move_first());
  CHECK(writer.sqlstate("UPDATE notes SET mood = 'calm' WHERE tenant_id = 1") == "");

  fleet.configure(config + "accept: {differences: [type_oids]}");
  fleet.ok(move_first());
  CHECK(writer.value(mood_oid) == fleet["s1"].app().value(mood_oid));
}

}  // namespace pgreshard::test
