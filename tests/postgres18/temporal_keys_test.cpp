#include "tests/check/findings.hpp"
#include "tests/schemas/trial.hpp"

namespace pgreshard::test {
namespace {

// years(2020, 2022) is the two years 2020 and 2021.
const std::string temporal_setup = R"(
  CREATE EXTENSION btree_gist;
  CREATE FUNCTION years(first int, last int) RETURNS daterange LANGUAGE sql
    RETURN daterange(make_date(first, 1, 1), make_date(last, 1, 1));)";

// Contract 3 passes from tenant 1 to tenant 2.
const std::string contracts_schema = temporal_setup + R"(
  CREATE TABLE contracts (id int, valid daterange, tenant_id int NOT NULL, fee int,
                          PRIMARY KEY (id, valid WITHOUT OVERLAPS));
  CREATE TABLE lines (id int PRIMARY KEY, contract_id int NOT NULL, valid daterange NOT NULL,
                      expected_tenant int,
                      CONSTRAINT covered FOREIGN KEY (contract_id, PERIOD valid) REFERENCES contracts);
  INSERT INTO contracts VALUES (1, years(2020, 2022), 1), (1, years(2022, 2030), 1),
    (2, years(2020, 2030), 2), (3, years(2020, 2025), 1), (3, years(2025, 2030), 2);
  INSERT INTO lines VALUES (1, 1, years(2020, 2022), 1), (2, 1, years(2023, 2024), 1),
    (3, 1, years(2021, 2025), 1), (4, 2, years(2021, 2022), 2), (5, 3, years(2021, 2022), 1),
    (6, 3, years(2026, 2027), 2);)";

std::string make_temporal_config(const std::string& tables) {
  return by_tenant_id + "accept: {unique_per_shard: all}\ntables: {" + tables + "}";
}

const std::vector<OwnedRows> contract_rows{{"contracts"}, {"lines", "expected_tenant = 1"}};

}  // namespace

TEST_CASE("a PERIOD foreign key is an ownership path", "[F12]") {
  const std::string rule =
      GENERATE("lines: {via: contracts}",
               "lines: {via: {table: contracts, join: {valid: valid, contract_id: id}}}");
  const Fleet fleet({.schema = contracts_schema, .config = make_temporal_config(rule)});
  fleet["main"].run("ALTER TABLE contracts REPLICA IDENTITY FULL");
  fleet.ok({"install"});

  require_moves(fleet, contract_rows);
  fleet.ok({"verify"});
}

TEST_CASE("replay, the fence and a rollback follow periods", "[F12]") {
  const Fleet fleet(
      {.schema = contracts_schema, .config = make_temporal_config("lines: {via: contracts}")});
  fleet.ok({"check"});
  begin_move(fleet);
  fleet["main"].app().run(R"(
    UPDATE contracts SET fee = 7;
    INSERT INTO lines VALUES (7, 1, years(2021, 2029), 1);
    -- Lines 4 and 5 change tenants, with no change of their own.
    WITH shortened AS (UPDATE contracts SET valid = years(2025, 2030) WHERE id = 2 RETURNING id)
    INSERT INTO contracts SELECT id, years(2020, 2025), 1 FROM shortened;
    UPDATE contracts SET tenant_id = 2 WHERE id = 3)");
  fleet.ok({"move", "1", "--to", "s1"});
  CHECK(fleet["s1"].value("SELECT array_agg(id ORDER BY id) FROM lines") == "{1,2,3,4,7}");
  require_same_rows(fleet["main"], fleet["s1"], {"contracts"}, "tenant_id = 1");

  CHECK(fleet["main"].app().sqlstate("INSERT INTO lines VALUES (8, 2, years(2022, 2023))") ==
        "RS001");
  CHECK(fleet["main"].app().sqlstate("DELETE FROM lines WHERE id = 3") == "RS001");
  fleet["main"].app().run("INSERT INTO lines VALUES (8, 2, years(2026, 2027))");
  fleet["s1"].app().run("INSERT INTO lines VALUES (9, 1, years(2021, 2023))");
  fleet.ok({"verify"});
  fleet.ok({"rollback", "1"});
  fleet.ok({"cleanup", "--now"});
  CHECK(fleet["main"].count("lines") == 9);
  CHECK(fleet["s1"].count("lines") == 0);
}

TEST_CASE("a period that spans two tenants makes them move together", "[F12]") {
  const InstalledFleet fleet(
      {.schema = contracts_schema, .config = make_temporal_config("lines: {via: contracts}")});
  const std::string insert = "INSERT INTO lines VALUES (7, 3, years(2024, 2026))";
  SECTION("at the start of a move") {
    fleet["main"].app().run(insert);
    require_refusal(fleet, {"move", "1", "--to", "s1"}, "tenant-references",
                    {"belong to more than one tenant", "(7)"});
    fleet.ok({"move", "1", "2", "--to", "s1"});
    require_same_rows(fleet["main"], fleet["s1"], {"contracts", "lines"});
  }
  SECTION("in mid-move") {
    fleet.ok({"move", "1", "--to", "s1", "--until", "verify"});
    fleet["main"].app().run(insert);
    fleet.expect(1, {"move", "1", "--to", "s1"});
    fleet["main"].app().run("DELETE FROM lines WHERE id = 7");
    require_moves(fleet, contract_rows);
  }
}

TEST_CASE("verify reports a gap in a period, and no row that several parents cover", "[F12]") {
  const Fleet fleet(
      {.schema = contracts_schema, .config = make_temporal_config("lines: {via: contracts}")});
  fleet["main"].run("ALTER TABLE contracts REPLICA IDENTITY FULL");
  fleet.ok({"install"});
  fleet.ok({"verify"});

  fleet["main"].run(
      "SET session_replication_role = replica;"
      "UPDATE contracts SET valid = years(2023, 2030) WHERE valid = years(2022, 2030)");
  CHECK(
      fleet.expect_error(1, "foreign-keys", {"verify"}).output_contains("1 row, such as (id)=(3)"));
}

TEST_CASE("temporal keys with the tenant need no decision, and move in chunks", "[F12]") {
  const Fleet fleet({.schema = temporal_setup + R"(
    CREATE TABLE rates (tenant_id int, valid datemultirange, amount int,
                        PRIMARY KEY (tenant_id, valid WITHOUT OVERLAPS));
    CREATE TABLE rooms (tenant_id int NOT NULL, id int NOT NULL, valid daterange NOT NULL,
                        UNIQUE (tenant_id, id, valid WITHOUT OVERLAPS)) PARTITION BY HASH (tenant_id);
    CREATE TABLE all_rooms PARTITION OF rooms FOR VALUES WITH (MODULUS 1, REMAINDER 0);
    CREATE TABLE stays (tenant_id int, id int, room_id int, valid daterange,
      PRIMARY KEY (tenant_id, id),
      FOREIGN KEY (tenant_id, room_id, PERIOD valid) REFERENCES rooms (tenant_id, id, PERIOD valid));
    INSERT INTO rates SELECT t, multirange(years(y, y + 1)), y
    FROM generate_series(1, 2) t, generate_series(1, 3000) y;
    INSERT INTO rooms VALUES (1, 1, years(2020, 2021)), (1, 1, years(2021, 2022)),
                             (2, 1, years(2020, 2022));
    INSERT INTO stays VALUES (1, 1, 1, years(2020, 2022)), (2, 1, 1, years(2020, 2021));
    ANALYZE rates)",
                     .config = by_tenant_id + "move: {chunk_size: 64kB}"});
  fleet.ok({"check"});
  begin_move(fleet);
  fleet["main"].app().run(R"(
    DELETE FROM rates WHERE amount = 2;
    UPDATE rates SET valid = multirange(years(1, 3)) WHERE amount = 1;
    UPDATE rates SET amount = 0 WHERE amount > 2990;
    UPDATE rooms SET valid = years(2019, 2021) WHERE valid = years(2020, 2021))");

  require_moves(fleet, {{"rates"}, {"rooms"}, {"stays"}});
  fleet.ok({"verify"});
}

TEST_CASE("every shared row that a period overlaps is copied", "[F12]") {
  const std::string rule = GENERATE("prices: reference", "prices: {local: copy_referenced}",
                                    "prices: {column: tenant_id, nulls: reference}");
  INFO(rule);
  const Fleet fleet({.schema = temporal_setup + R"(
    CREATE TABLE prices (id int, valid daterange, tenant_id int, amount int,
                         PRIMARY KEY (id, valid WITHOUT OVERLAPS));
    CREATE TABLE orders (tenant_id int, id int, price_id int, valid daterange,
      PRIMARY KEY (tenant_id, id), FOREIGN KEY (price_id, PERIOD valid) REFERENCES prices);
    INSERT INTO prices SELECT 1, years(y, y + 2) FROM generate_series(2020, 2026, 2) y;
    INSERT INTO orders VALUES (1, 1, 1, years(2021, 2023)), (2, 1, 1, years(2026, 2027)))",
                     .config = make_temporal_config(rule)});
  begin_move(fleet);
  fleet["main"].app().run("INSERT INTO orders VALUES (1, 2, 1, years(2023, 2025))");
  fleet.ok({"move", "1", "--to", "s1", "--until", "replay"});
  require_same_rows(fleet["main"], fleet["s1"], {"prices"}, "valid && years(2020, 2026)");

  // The destination's copy of a row gets an outdated period.
  const std::string shift_periods = R"(
    WITH deleted AS (DELETE FROM prices WHERE valid && years(2024, 2028) RETURNING id)
    INSERT INTO prices SELECT DISTINCT id, unnest(ARRAY[years(2024, 2025), years(2025, 2030)])
    FROM deleted;)";
  const bool is_immutable = rule.contains("copy_referenced");
  fleet["main"].run(fmt::format("SET session_replication_role = {}; {}",
                                is_immutable ? "replica" : "origin", shift_periods));
  fleet["main"].app().run("INSERT INTO orders VALUES (1, 3, 1, years(2028, 2029))");
  if (is_immutable) {
    fleet.expect_error(1, "conflict.period", {"move", "1", "--to", "s1"});
    fleet["s1"].run("SET session_replication_role = replica;" + shift_periods);
  } else {
    fleet.ok({"install"});
  }
  require_moves(fleet, {{"orders"}});
  require_same_rows(fleet["main"], fleet["s1"], {"prices"});
  fleet.ok({"verify"});
}

TEST_CASE("a reference row whose period changed replaces its old version", "[F12]") {
  const InstalledFleet fleet({.schema = temporal_setup + R"(
    CREATE TABLE prices (id int, valid daterange, PRIMARY KEY (id, valid WITHOUT OVERLAPS));
    CREATE TABLE orders (tenant_id int PRIMARY KEY, price_id int, valid daterange,
                         FOREIGN KEY (price_id, PERIOD valid) REFERENCES prices);
    INSERT INTO prices VALUES (1, years(2020, 2030));
    INSERT INTO orders SELECT generate_series(1, 2), 1, years(2021, 2023))",
                              .config = make_temporal_config("prices: reference")});
  require_moves(fleet, {{"orders"}});
  fleet["main"].app().run("UPDATE prices SET valid = years(2020, 2025)");

  fleet.ok({"install"});
  require_same_rows(fleet["main"], fleet["s1"], {"prices"});
}

TEST_CASE("a PERIOD key that is not enforced is fenced after the cleanup too", "[F12]") {
  const InstalledFleet fleet(
      {.schema = contracts_schema + "ALTER TABLE lines ALTER CONSTRAINT covered NOT ENFORCED",
       .config = make_temporal_config("lines: {via: contracts}")});
  require_moves(fleet, contract_rows);

  CHECK(fleet["main"].app().sqlstate("INSERT INTO lines VALUES (7, 1, years(2024, 2025))") ==
        "RS001");
  fleet["main"].run(
      "SET session_replication_role = replica; INSERT INTO lines VALUES (7, 1, years(2024, 2025))");
  fleet.expect_error(1, "stray-rows", {"verify"});
}

}  // namespace pgreshard::test
