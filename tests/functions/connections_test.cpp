#include "tests/functions/scenario.hpp"
#include "tests/query/shop.hpp"

namespace pgreshard::test {
namespace {

constexpr const char* stores_config = R"yaml(
tenant: {column: tenant_id}
tables:
  audit: local
  visits: {via: stores}
  notes: {via: [{table: stores, join: {subject_id: id}, where: "public.is_store(kind)"}],
          ownerless: kind = 'nothing'}
accept: {triggers: [record_store], unique_per_shard: [stores_code]}
move: {lanes: 2, chunk_size: 64kB})yaml";

constexpr const char* list_definitions = R"(
  SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'
  UNION ALL SELECT concat(proname, proconfig) FROM pg_proc WHERE proname LIKE 'via%' ORDER BY 1)";

struct FunctionFleet : Fleet {
  FunctionFleet() : Fleet({.schema = "SELECT", .config = stores_config}) {
    for (const char* shard : {"main", "s1"}) prepare_database((*this)[shard]);
    (*this)["main"].run(read_file(get_source_path("tests/functions/stores.sql")));
  }

  // Only the application's role has the schema of the functions on its path.
  static void prepare_database(const Database& database) {
    database.admin().run(
        fmt::format("CREATE EXTENSION earthdistance CASCADE;"
                    "ALTER ROLE app IN DATABASE {} SET search_path = public, \"Util's\"",
                    database.name()));
  }

  // As the application reads them: the oracle's own search path does not resolve the functions.
  static Rows read_tenant_one(const Database& database) {
    return database.app().rows(R"(
      SELECT t::text FROM stores t WHERE tenant_id = 1
      UNION ALL SELECT t::text FROM visits t WHERE store_id IN (1, 3, 5)
      UNION ALL SELECT t::text FROM notes t WHERE kind = 'store' AND subject_id IN (1, 3, 5)
      UNION ALL SELECT t::text FROM readings t WHERE tenant_id = 1 ORDER BY 1)");
  }
};

}  // namespace

TEST_CASE("a tenant moves whose tables use functions with unqualified names", "[F5]") {
  const FunctionFleet fleet;
  fleet.ok({"check"});
  fleet.ok({"install"});
  CHECK_FALSE(fleet.ok({"install", "--dry-run"}).output_contains("fence"));
  fleet.ok({"move", "1", "--to", "s1", "--until", "replay"});
  fleet["main"].app().run(R"(
    INSERT INTO stores (id, tenant_id, lat, lon, size) VALUES (5, 1, 5, 5, 5);
    UPDATE stores SET size = size + 10, stars = 4; UPDATE visits SET minutes = 7 WHERE id < 30;
    UPDATE notes SET body = 'new'; UPDATE readings SET level = level + 10;
    DELETE FROM visits WHERE id = 31)");
  const Rows expected = FunctionFleet::read_tenant_one(fleet["main"]);
  fleet.ok({"move", "1", "--to", "s1"});
  fleet.ok({"verify"});
  for (const std::string update : {"UPDATE visits SET minutes = 8 WHERE store_id = ",
                                   "UPDATE notes SET body = 'x' WHERE subject_id = "}) {
    CHECK(fleet["main"].app().sqlstate(update + "1") == "RS001");
    CHECK(fleet["main"].app().sqlstate(update + "2") == "");
  }
  fleet.ok({"cleanup", "--now"});

  CHECK(expected.size() > 10000);
  CHECK((FunctionFleet::read_tenant_one(fleet["s1"]) == expected));
  CHECK(FunctionFleet::read_tenant_one(fleet["main"]).empty());
  CHECK(fleet["s1"].rows(list_definitions) == fleet["main"].rows(list_definitions));
  CHECK(fleet["s1"].count("pg_stats", "tablename = 'visits'") == 3);
}

TEST_CASE("queries and the mirror read tables that use such functions", "[F5]") {
  const FunctionFleet fleet;
  fleet.ok({"install"});
  fleet.ok({"move", "1", "--to", "s1"});
  const std::string needs_views =
      "SELECT count(*) FROM stores WHERE size > (SELECT avg(size) FROM stores)";
  allow_views(fleet, needs_views);
  for (const auto& [way, sql] : std::map<std::string, std::string>{
           {"one shard", "SELECT count(via_sql(size)) FROM stores WHERE tenant_id = 1"},
           {"two steps", "SELECT count(*) FROM stores WHERE via_plpgsql(size) > 2"},
           {"views", needs_views}}) {
    const Outcome outcome = fleet.ok({"query", "--csv", sql});
    CHECK(outcome.out == "count\n2\n");
    CHECK(outcome.output_contains("way: " + way));
  }

  const Database mirror(Server::shared(2));
  FunctionFleet::prepare_database(mirror);
  fleet.ok({"mirror", "--once", "--to", mirror.url()});
  fleet["s1"].app().run("UPDATE stores SET size = size + 10");
  fleet.ok({"mirror", "--once", "--to", mirror.url()});
  CHECK((FunctionFleet::read_tenant_one(mirror) == FunctionFleet::read_tenant_one(fleet["s1"])));
}

TEST_CASE("a function that is added in mid-move does not end the move", "[F5]") {
  const StoreFleet fleet;
  fleet.ok({"install"});
  // By then its connections to the source are open.
  Process move = fleet.freeze_at("backfill-chunk", {"move", "1", "--to", "s1"});
  fleet.add_function_index("main");
  move.thaw();
  const Outcome outcome = move.wait();
  INFO(outcome);
  REQUIRE(outcome.code == 0);
  require_same_rows(fleet["main"], fleet["s1"], {"stores", "visits"}, "id = 1");
}

TEST_CASE("names in values, seals and schemas do not depend on a shard's search path", "[F5]") {
  const StoreFleet fleet;
  fleet.ok({"install"});
  fleet.ok({"move", "1", "--to", "s1"});
  // Only home gets `public` on its path, and only after the old copy was sealed.
  fleet.add_function_index("main");
  fleet.ok({"check"});
  fleet.ok({"cleanup", "--now"});
  fleet.ok({"move", "2", "--to", "s1"});
  fleet.ok({"verify"});
  require_same_rows(fleet["main"], fleet["s1"], {"stores"}, "id = 2");
}

TEST_CASE("an accepted event trigger runs for our DDL", "[F5]") {
  StoreFleet fleet;
  fleet.configure(
      "tenant: {column: tenant_id}\ntables: {visits: {via: stores}}\n"
      "accept: {triggers: [on_ddl], differences: [event-trigger.on_ddl]}");
  fleet["main"].run(R"(
    CREATE FUNCTION check_tag(tag text) RETURNS boolean LANGUAGE sql RETURN tag <> '';
    CREATE FUNCTION on_ddl() RETURNS event_trigger LANGUAGE plpgsql
    AS 'BEGIN PERFORM check_tag(tg_tag); END')");
  fleet["main"].admin().run(
      "CREATE EVENT TRIGGER on_ddl ON ddl_command_end EXECUTE FUNCTION on_ddl();"
      "ALTER EVENT TRIGGER on_ddl ENABLE ALWAYS");
  fleet.ok({"install"});
  fleet.ok({"move", "1", "--to", "s1"});
  fleet.check_fence();
  fleet.ok({"rollback", "1"});
  fleet.ok({"cleanup", "--now"});
  fleet.ok({"uninstall", "--drop-fences"});
}

}  // namespace pgreshard::test
