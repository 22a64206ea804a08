#include "tests/check/findings.hpp"
#include "tests/check/remedies.hpp"
#include "tests/schemas/trial.hpp"

namespace pgreshard::test {
namespace {

const std::string violated_code = "row-constraints.violated";
const Arguments move_tenant_one{"move", "1", "--to", "s1"};

const std::string priced_items = R"(
  CREATE TABLE items (tenant_id int, id int, price int, PRIMARY KEY (tenant_id, id));
  INSERT INTO items VALUES (1, 1, 5), (1, 2, -5), (2, 1, 5);)";
const std::string add_price_check =
    "ALTER TABLE items ADD CONSTRAINT \"Price's sign\" CHECK (price > 0) NOT VALID;";

}  // namespace

TEST_CASE("check finds each kind of CHECK that old rows fail, and its remedies work", "[F14]") {
  const Fleet fleet({.schema = priced_items + add_price_check + R"(
    CREATE TABLE visits (tenant_id int PRIMARY KEY, day date
      CONSTRAINT recent CHECK (day > CURRENT_DATE - 1));
    CREATE FUNCTION is_code(code text) RETURNS bool IMMUTABLE LANGUAGE plpgsql
      AS 'BEGIN RETURN true; END';
    CREATE TABLE coupons (tenant_id int PRIMARY KEY, code text CONSTRAINT coded CHECK (is_code(code)));
    CREATE DOMAIN weight AS int;
    CREATE DOMAIN small_weight AS weight CHECK (VALUE < 100);
    CREATE TYPE parcel AS (weights weight[]);
    CREATE TABLE boxes (tenant_id int, weight small_weight, PRIMARY KEY (tenant_id, weight));
    CREATE TABLE shipments (tenant_id int PRIMARY KEY, parcel parcel);
    CREATE TABLE events (tenant_id int PRIMARY KEY, size int) PARTITION BY LIST (tenant_id);
    CREATE TABLE first_events PARTITION OF events FOR VALUES IN (1);
    CREATE TABLE other_events PARTITION OF events DEFAULT;
    CREATE TABLE notes (tenant_id int PRIMARY KEY, body text);
    CREATE TABLE old_notes (PRIMARY KEY (tenant_id)) INHERITS (notes);
    CREATE TABLE plans (id int PRIMARY KEY);

    INSERT INTO visits VALUES (1, CURRENT_DATE);
    INSERT INTO coupons VALUES (1, 'x');
    INSERT INTO boxes VALUES (1, -1);
    INSERT INTO shipments VALUES (1, ROW('{1,-1}'));
    INSERT INTO events VALUES (1, 0), (2, 0);
    INSERT INTO old_notes VALUES (1, '');
    INSERT INTO plans VALUES (0);

    CREATE OR REPLACE FUNCTION is_code(code text) RETURNS bool IMMUTABLE LANGUAGE plpgsql
      AS $$BEGIN RAISE 'invalid code'; END$$;
    ALTER DOMAIN weight ADD CONSTRAINT heavy CHECK (VALUE > 0) NOT VALID;
    ALTER TABLE first_events ADD CONSTRAINT sized CHECK (size > 0) NOT VALID;
    ALTER TABLE notes ADD CONSTRAINT filled CHECK (body <> '') NOT VALID;
    ALTER TABLE plans ADD CONSTRAINT numbered CHECK (id > 0) NOT VALID;
    ALTER TABLE items ADD CONSTRAINT satisfied CHECK (id > 0) NOT VALID)",
                     .config = by_tenant_id + "tables: {plans: reference}"});
  // A validated constraint over a row that has aged.
  fleet["main"].admin().run(R"(
    ALTER TABLE visits DROP CONSTRAINT recent;
    UPDATE visits SET day = '2000-01-01';
    ALTER TABLE visits ADD CONSTRAINT recent CHECK (day > CURRENT_DATE - 1) NOT VALID;
    UPDATE pg_constraint SET convalidated = true WHERE conname = 'recent')");

  const CheckReport report(fleet);
  REQUIRE(report.code() == 1);
  CHECK_THAT(
      report.found("row-constraints"),
      Catch::Contains("\"Price's sign\" rejects 1 row(s) on main, such as (tenant_id, id)=(1,2)") &&
          Catch::Contains("visits: ") && Catch::Contains("invalid code") &&
          Catch::Contains("boxes: ") && Catch::Contains("shipments: ") &&
          Catch::Contains("sized of public.first_events rejects 1 row(s)") &&
          Catch::Contains("old_notes: ") && !Catch::Contains("satisfied"));
  require_refusal(fleet, {"install"}, "row-constraints.violated", {"numbered"});

  apply_printed_remedies(fleet, fleet.expect_error(1, violated_code, {"check"}));
  fleet.ok({"check"});
  begin_move(fleet);
  fleet["main"].app().run("UPDATE boxes SET tenant_id = 1; UPDATE shipments SET tenant_id = 1");
  require_moves(
      fleet,
      {{"items"}, {"visits"}, {"coupons"}, {"boxes"}, {"shipments"}, {"events"}, {"old_notes"}});
  CHECK(fleet["s1"].count("plans") == 1);
  CHECK(fleet["s1"].app().sqlstate("INSERT INTO items VALUES (1, 3, -1)") == "23514");
  CHECK(fleet["s1"].app().sqlstate("INSERT INTO boxes VALUES (1, -2)") == "23514");
}

TEST_CASE("a move refuses, before any change, only the tenant whose rows fail a CHECK", "[F14]") {
  const InstalledFleet fleet({.schema = priced_items + add_price_check});
  fleet["s1"].run("ALTER TABLE items RENAME CONSTRAINT \"Price's sign\" TO other_name");

  require_refusal(fleet, move_tenant_one, "row-constraints.violated", {"other_name", "(1,2)"});
  fleet.ok({"move", "2", "--to", "s1"});
  apply_printed_remedies(fleet, fleet.expect_error(1, violated_code, move_tenant_one));
  fleet.ok(move_tenant_one);
  require_same_rows(fleet["main"], fleet["s1"], {"items"});
  // The old copy has the row already, so main's constraint is no obstacle.
  fleet.ok({"rollback", "1"});
}

TEST_CASE("a CHECK that first rejects a row in mid-move gets the same remedy", "[F14]") {
  const InstalledFleet fleet({.schema = priced_items + R"(
    CREATE TABLE icons (id int PRIMARY KEY);
    INSERT INTO icons VALUES (-1);
    ALTER TABLE icons ADD CHECK (id > 0) NOT VALID;
    ALTER TABLE items ADD icon_id int REFERENCES icons)",
                              .config = by_tenant_id + "tables: {icons: {local: copy_referenced}}\n"
                                                       "accept: {unique_per_shard: all}"});
  const auto migrate = [&](const std::string& sql) {
    fleet["main"].run(sql);
    fleet["s1"].run(sql);
  };
  SECTION("in the backfill") {
    fleet.kill_at("slot-created", move_tenant_one);
    migrate(add_price_check);
  }
  SECTION("in replay") {
    fleet.ok({"move", "1", "--to", "s1", "--until", "replay"});
    fleet["main"].app().run("INSERT INTO items VALUES (1, 3, -7)");
    migrate(add_price_check);
  }
  SECTION("in a referenced row") {
    fleet["main"].app().run("UPDATE items SET icon_id = -1");
  }

  const Outcome outcome = fleet.expect_error(1, violated_code, move_tenant_one);
  apply_printed_remedies(fleet, outcome);
  require_moves(fleet, {{"items"}});
}

TEST_CASE("an exempted constraint still differs from a missing or a weaker one", "[F14]") {
  const InstalledFleet fleet(
      {.schema = priced_items + "ALTER TABLE items ALTER price SET NOT NULL"});
  const auto add_exempted = [&](const std::string& expression) {
    fleet["s1"].run(fmt::format(
        "ALTER TABLE items DROP CONSTRAINT IF EXISTS exempted, ADD CONSTRAINT exempted CHECK "
        "(current_setting('session_replication_role') = 'replica' OR {}) NOT VALID",
        expression));
  };
  fleet["s1"].run("ALTER TABLE items ALTER price DROP NOT NULL");
  CHECK_THAT(CheckReport(fleet).found("schema-differences"),
             Catch::Contains("main has NOT NULL on column price"));
  add_exempted("price IS NOT NULL OR id = 1");
  fleet.expect_error(1, "schema-differences", {"check"});
  add_exempted("price IS NOT NULL");
  fleet.ok({"check"});
}

}  // namespace pgreshard::test
