#include "tests/check/findings.hpp"
#include "tests/schemas/trial.hpp"

namespace pgreshard::test {
namespace {

const std::string catalog_feature_schema = R"(
  CREATE DOMAIN quantity AS int CONSTRAINT positive CHECK (VALUE > 0);
  CREATE TYPE mood AS ENUM ('calm');
  CREATE TYPE report AS (moods mood[]);
  CREATE TABLE orders (tenant_id int, id int, note text CONSTRAINT short CHECK (length(note) < 9),
                       amount quantity, report report, PRIMARY KEY (tenant_id, id));
  CREATE TABLE lines (tenant_id int, id int, order_id int, PRIMARY KEY (tenant_id, id),
                      CONSTRAINT parent FOREIGN KEY (tenant_id, order_id) REFERENCES orders)
    PARTITION BY HASH (tenant_id);
  CREATE TABLE all_lines PARTITION OF lines FOR VALUES WITH (MODULUS 1, REMAINDER 0);
  CREATE TABLE logs (line text CONSTRAINT filled CHECK (line <> ''));
  CREATE VIEW graph AS SELECT 1;
  INSERT INTO orders VALUES (1, 1), (2, 1);
  INSERT INTO lines VALUES (1, 1, 1), (2, 1, 1))";
const std::string catalog_feature_config = by_tenant_id + "tables: {logs: local}";

// Gives a catalog column a value that no release of PostgreSQL has.
struct CatalogEdit {
  std::string catalog;
  std::string column;
  std::string row_filter;
  std::string reported_object;
  std::string unknown_value = "z";

  // Returns the previous value.
  std::string set_value(const Database& database, const std::string& value) const {
    const std::string previous = database.value(
        fmt::format("SELECT {} FROM {} WHERE {} LIMIT 1", column, catalog, row_filter));
    database.admin().run(
        fmt::format("UPDATE {} SET {} = '{}' WHERE {}", catalog, column, value, row_filter));
    return previous;
  }
};

const std::vector<CatalogEdit> catalog_edits{
    {"pg_constraint", "contype", "conname = 'short'", "constraint short on table public.orders"},
    {"pg_constraint", "confmatchtype", "conname = 'parent'", "constraint parent", "p"},
    {"pg_attribute", "attidentity", "attrelid = 'orders'::regclass AND attname = 'note'",
     "column note of table public.orders"},
    {"pg_type", "typtype", "typname = 'mood'", "type public.mood"},
    {"pg_class", "relkind", "relname = 'graph'", "public.graph"},
    {"pg_constraint", "contype", "conname = 'positive'", "constraint positive"},
    {"pg_constraint", "confupdtype", "conname = 'parent'", "constraint parent"},
    {"pg_constraint", "confdeltype", "conname = 'parent'", "constraint parent"},
    {"pg_constraint", "convalidated", "conname = 'orders_pkey'", "constraint orders_pkey", "false"},
    {"pg_attribute", "attgenerated", "attrelid = 'orders'::regclass AND attname = 'note'",
     "column note of table public.orders"},
    {"pg_class", "relreplident", "relname = 'all_lines'", "public.all_lines"},
    {"pg_class", "relpersistence", "relname = 'all_lines'", "public.all_lines"},
    {"pg_partitioned_table", "partstrat", "true", "public.lines"},
};

}  // namespace

TEST_CASE("check names each catalog value that is not on the allow-list", "[allow-list]") {
  const Fleet fleet({.schema = catalog_feature_schema, .config = catalog_feature_config});
  for (const CatalogEdit& edit : catalog_edits) {
    INFO(edit.catalog << "." << edit.column);
    const std::string previous = edit.set_value(fleet["main"], edit.unknown_value);
    const CheckReport report(fleet);
    CHECK(report.code() == 1);
    CHECK_THAT(report.found("catalog-features"),
               Catch::Contains(edit.reported_object) &&
                   Catch::Contains(
                       fmt::format("{}.{} = '{}'", edit.catalog, edit.column, edit.unknown_value)));
    edit.set_value(fleet["main"], previous);
  }
  // No row of a local table is copied.
  fleet["main"].admin().run("UPDATE pg_constraint SET contype = 'z' WHERE conname = 'filled'");
  CHECK(CheckReport(fleet).found("catalog-features") == "");
}

TEST_CASE("an unknown feature stops install, and a move at its start", "[allow-list]") {
  const Fleet fleet({.schema = catalog_feature_schema, .config = catalog_feature_config});
  const CatalogEdit& edit = catalog_edits.at(1);
  const std::string previous = edit.set_value(fleet["main"], edit.unknown_value);
  fleet.expect_error(1, "catalog-features.unknown", {"install"});
  CHECK(fleet["main"].count("pg_namespace", "nspname = 'pgreshard'") == 0);
  edit.set_value(fleet["main"], previous);
  fleet.ok({"install"});

  for (const std::string shard : {"main", "s1"}) {
    edit.set_value(fleet[shard], edit.unknown_value);
    fleet.expect_error(1, "catalog-features.unknown", {"move", "1", "--to", "s1"});
    edit.set_value(fleet[shard], previous);
  }
  CHECK(fleet["s1"].count("orders") == 0);
  CHECK(fleet.find_leaked_objects() == "");
}

TEST_CASE("an unknown feature that appears in mid-move stops it before the cutover",
          "[allow-list]") {
  const CatalogEdit& edit = catalog_edits.at(GENERATE(1U, 3U, 4U));
  INFO(edit.catalog << "." << edit.column);
  const InstalledFleet fleet({.schema = catalog_feature_schema, .config = catalog_feature_config});
  Process move = fleet.freeze_at("verify-round", {"move", "1", "--to", "s1", "--json"});
  const std::string previous = edit.set_value(fleet["main"], edit.unknown_value);
  move.thaw();
  const Outcome outcome = move.wait();

  REQUIRE(outcome.code == 1);
  CHECK(outcome.get_error_codes().contains("catalog-features.unknown"));
  edit.set_value(fleet["main"], previous);
  fleet["main"].app().run("INSERT INTO orders VALUES (1, 2)");
  require_moves(fleet, {{"orders"}, {"lines"}});
}

TEST_CASE("a catalog column of a later release must have a built-in object's value",
          "[allow-list]") {
  Server server;  // its catalog will not match its code
  const Fleet fleet({.schema = catalog_feature_schema,
                     .config = catalog_feature_config,
                     .shards = {{.name = "main", .server = &server}, {"s1"}}});
  Client admin = fleet["main"].admin();
  admin.run(R"(
    SET allow_system_table_mods = on;
    ALTER TABLE pg_constraint ADD conexact bool, ADD concolumns int2[];
    UPDATE pg_constraint SET conexact = true)");
  fleet.ok({"check"});

  admin.run(R"(
    UPDATE pg_constraint SET conexact = false WHERE conname = 'parent';
    UPDATE pg_constraint SET concolumns = '{1}' WHERE conname = 'short')");
  CHECK_THAT(CheckReport(fleet).found("catalog-features"),
             Catch::Contains("constraint parent on table public.lines on main: has "
                             "pg_constraint.conexact = 'false'") &&
                 Catch::Contains("pg_constraint.concolumns = '[1]'") &&
                 !Catch::Contains("orders_pkey"));
}

TEST_CASE("a table access method other than heap is refused, and the remedy works",
          "[allow-list]") {
  const Fleet fleet({.schema = catalog_feature_schema, .config = catalog_feature_config});
  fleet["main"].admin().run(R"(
    CREATE FUNCTION other_handler(internal) RETURNS table_am_handler
      LANGUAGE internal AS 'heap_tableam_handler';
    CREATE ACCESS METHOD other TYPE TABLE HANDLER other_handler;
    ALTER TABLE all_lines SET ACCESS METHOD other)");

  const Outcome outcome = fleet.expect_error(1, "catalog-features.access-method", {"check"});
  fleet["main"].run(outcome.json().at("problems").at(0).at("remedy"));
  fleet["main"].admin().run("DROP FUNCTION other_handler CASCADE");  // s1 could not create it
  fleet.ok({"check"});
}

}  // namespace pgreshard::test
