#include "tests/schemas/trial.hpp"

namespace pgreshard::test {

TEST_CASE("partitions may have other bounds, appear in mid-move, and trade rows", "[A8]") {
  const std::string root = R"(
    CREATE TABLE events (id serial, tenant_id int NOT NULL, day int, body text, PRIMARY KEY (id, day))
      PARTITION BY RANGE (day);)";
  const Fleet fleet({.schema = root + R"(
    CREATE TABLE early PARTITION OF events FOR VALUES FROM (0) TO (10);
    CREATE TABLE late (body text, day int NOT NULL, tenant_id int NOT NULL, id int NOT NULL);
    ALTER TABLE events ATTACH PARTITION late FOR VALUES FROM (10) TO (20);
    INSERT INTO events (tenant_id, day, body) SELECT n % 3, n % 20, n FROM generate_series(1, 200) n)"});
  fleet["s1"].run(root + R"(
    CREATE TABLE first PARTITION OF events FOR VALUES FROM (0) TO (5);
    CREATE TABLE rest PARTITION OF events DEFAULT)");
  begin_move(fleet);
  fleet["main"].run(R"(
    CREATE TABLE later PARTITION OF events FOR VALUES FROM (20) TO (30);
    UPDATE events SET day = day + 7 WHERE id % 4 = 0;
    UPDATE late SET body = 'straight into a partition';
    INSERT INTO events (tenant_id, day) VALUES (1, 29), (2, 29))");

  require_moves(fleet, {{"events"}});

  CHECK(fleet["main"].owner().sqlstate("INSERT INTO later VALUES (999, 1, 25)") == "RS001");
}

TEST_CASE("a child by inheritance keeps its own rows", "[A8]") {
  const Fleet fleet({.schema = R"(
    CREATE TABLE things (id serial PRIMARY KEY, tenant_id int NOT NULL, name text);
    CREATE TABLE cars (wheels int, PRIMARY KEY (id)) INHERITS (things);
    CREATE TABLE logs (PRIMARY KEY (id)) INHERITS (things);
    INSERT INTO things VALUES (1, 1), (2, 2), (3, 1);
    INSERT INTO cars VALUES (1, 1), (2, 1), (3, 2);
    INSERT INTO logs VALUES (9, 2))",
                     .config = by_tenant_id + "tables: {logs: local}"});
  begin_move(fleet);
  fleet["main"].run(
      "UPDATE things SET name = tableoid::regclass; DELETE FROM ONLY things WHERE id = 1");

  require_moves(fleet, {{"things"}, {"cars"}});

  CHECK(fleet["s1"].count("ONLY things") == 1);
}

TEST_CASE("generated, identity and dropped columns, in another order", "[A9]") {
  const Fleet fleet(
      {.schema = R"(
    CREATE TABLE items (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, gone text,
                        tenant_id int NOT NULL, serial_no int GENERATED ALWAYS AS IDENTITY,
                        price int, doubled int GENERATED ALWAYS AS (price * 2) STORED,
                        UNIQUE (tenant_id, doubled));
    INSERT INTO items (tenant_id, price) SELECT n % 2, n FROM generate_series(1, 20) n;
    ALTER TABLE items DROP gone)",
       .config = "tenant: {column: tenant_id}\nsequences: {space: [items_serial_no_seq]}"});
  fleet["s1"].run(R"(
    CREATE TABLE items (doubled int GENERATED ALWAYS AS (price * 2) STORED, price int,
                        serial_no int GENERATED ALWAYS AS IDENTITY, tenant_id int NOT NULL,
                        id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
                        UNIQUE (tenant_id, doubled)))");
  begin_move(fleet);
  fleet["main"].run(R"(
    UPDATE items SET price = -1 WHERE id = 1;
    UPDATE items SET price = 1 WHERE id = 3;
    UPDATE items SET price = 3 WHERE id = 1;
    UPDATE items SET serial_no = DEFAULT WHERE id = 5;
    UPDATE items SET id = DEFAULT WHERE id = 7;
    INSERT INTO items (tenant_id, price) VALUES (1, 99))");
  require_moves(fleet, {{"items"}});
}

TEST_CASE("a unique index stands in for a missing primary key", "[A10]") {
  const Fleet fleet({.schema = R"(
    CREATE TABLE codes (tenant_id int NOT NULL, code text NOT NULL, n int, UNIQUE (code, tenant_id));
    CREATE TABLE parts (tenant_id int NOT NULL, code text NOT NULL, n int, UNIQUE (code, tenant_id))
      PARTITION BY HASH (code);
    CREATE TABLE parts0 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE parts1 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 1);
    INSERT INTO codes SELECT n % 2, n FROM generate_series(1, 20) n;
    INSERT INTO parts SELECT * FROM codes)"});
  begin_move(fleet);
  for (const char* table : {"codes", "parts"}) {
    fleet["main"].app().run(fmt::format(R"(
      UPDATE {0} SET n = 1 WHERE code LIKE '1%';
      UPDATE {0} SET code = code || 'x' WHERE code LIKE '%3';
      DELETE FROM {0} WHERE code IN ('5', '6'))",
                                        table));
  }
  require_moves(fleet, {{"codes"}, {"parts"}});
}

TEST_CASE("a table without any key moves once its identity is full", "[A10]") {
  const std::string table = "CREATE TABLE log (tenant_id int, data json, place point, n numeric)";
  const bool partitioned = GENERATE(false, true);
  const std::string leaf = partitioned ? "log_all" : "log";
  const Fleet fleet({.schema = table +
                               (partitioned ? " PARTITION BY LIST (tenant_id);"
                                              "CREATE TABLE log_all PARTITION OF log DEFAULT;"
                                            : ";") +
                               R"(
    INSERT INTO log SELECT tenant, data::json, place::point, n
    FROM (VALUES ('{"a": 1}', '(1,2)', 1.0), ('{"a":1}', '(1,2)', 1.00), (NULL, NULL, NULL))
         kinds(data, place, n), generate_series(1, 2) tenant, generate_series(1, 3))"});
  const std::string remedy = "ALTER TABLE " + leaf + " REPLICA IDENTITY FULL;";
  require_refusal(fleet, {"install"}, "replica-identity.no-key", {remedy});
  fleet["main"].run(remedy);
  begin_move(fleet);
  fleet["main"].run(R"(
    DELETE FROM log WHERE ctid = (SELECT min(ctid) FROM log WHERE tenant_id = 1 AND n IS NULL);
    UPDATE log SET n = 7 WHERE ctid = (SELECT min(ctid) FROM log WHERE tenant_id = 1 AND n::text = '1.00');
    INSERT INTO log SELECT * FROM log WHERE n::text = '1.0')");
  require_moves(fleet, {{"log"}});
}

TEST_CASE("awkward names and a hostile search path", "[A11]") {
  const Fleet fleet({.schema = R"(
    CREATE SCHEMA "Sales Dept";
    CREATE TABLE "Sales Dept"."order" ("select" serial PRIMARY KEY, "Tenant ""Id""" int NOT NULL,
                                       "a.b" text, "{0} %s $1 \" text, "it's" int);
    CREATE TABLE "order" ("Key" serial PRIMARY KEY, "from" int NOT NULL REFERENCES "Sales Dept"."order");
    CREATE INDEX "odd "" index" ON "order" ("from");
    CREATE TABLE "x.y'z" (t int PRIMARY KEY REFERENCES "order", owner_0 int, tableoid_ int);
    INSERT INTO "Sales Dept"."order" ("Tenant ""Id""") VALUES (1), (2), (1);
    INSERT INTO "order" ("from") VALUES (1), (2), (3);
    INSERT INTO "x.y'z" VALUES (1), (2), (3);
    CREATE SCHEMA trap;
    CREATE FUNCTION trap.never(int, int) RETURNS bool LANGUAGE sql RETURN 1 / ($1 - $1) > 0;
    CREATE OPERATOR trap.= (FUNCTION = trap.never, LEFTARG = int, RIGHTARG = int);
    CREATE VIEW trap.pg_class AS SELECT 1 AS oid)",
                     .config = R"(
tenant: {column: '"Tenant ""Id"""'}
tables:
  public.order: {via: '"Sales Dept".order'}
  '"x.y''z"': {via: order})"});
  for (const char* shard : {"main", "s1"}) {
    fleet[shard].admin().run(
        fmt::format("ALTER ROLE reshard IN DATABASE {} SET search_path = trap, pg_catalog",
                    fleet[shard].name()));
  }
  begin_move(fleet);
  fleet["main"].app().run(R"(
    UPDATE "Sales Dept"."order" SET "a.b" = 'x', "{0} %s $1 \" = 'y', "it's" = 1;
    UPDATE "x.y'z" SET owner_0 = 5;
    INSERT INTO "order" ("from") VALUES (3))");
  require_moves(fleet, {{R"("Sales Dept"."order")", R"("Tenant ""Id""" = 1)"},
                        {R"("order")", R"("from" <> 2)"},
                        {R"("x.y'z")", "t <> 2"}});
}

TEST_CASE("forced row security is refused until the role may bypass it", "[A12]") {
  Server server;
  const Fleet fleet({.schema = R"(
    CREATE TABLE notes (id serial PRIMARY KEY, tenant_id int NOT NULL);
    INSERT INTO notes (tenant_id) VALUES (1), (1), (2);
    CREATE POLICY odd ON notes USING (id % 2 = 1);
    ALTER TABLE notes ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY)",
                     .shards = {{"main", "", &server}, {"s1", "", &server}}});
  require_refusal(fleet, {"install"}, "row-security", {"notes", "ALTER ROLE reshard BYPASSRLS;"});
  server.admin().run("ALTER ROLE reshard BYPASSRLS");
  begin_move(fleet);
  require_moves(fleet, {{"notes"}});
}

TEST_CASE("triggers and rules do not fire again, unless they insist and are accepted", "[A13]") {
  const std::string config = by_tenant_id + "tables: {fired: local}\n";
  Fleet fleet({.schema = R"(
    CREATE TABLE fired (what text);
    CREATE TABLE notes (id serial PRIMARY KEY, tenant_id int NOT NULL, n int);
    INSERT INTO notes (tenant_id) VALUES (1), (1), (2);
    CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql
      AS 'BEGIN INSERT INTO public.fired VALUES (TG_NAME); RETURN NULL; END';
    CREATE TRIGGER each_row AFTER INSERT OR UPDATE OR DELETE ON notes
      FOR EACH ROW EXECUTE FUNCTION tell();
    CREATE TRIGGER each_statement AFTER INSERT OR UPDATE OR DELETE ON notes EXECUTE FUNCTION tell();
    CREATE RULE on_delete AS ON DELETE TO notes DO ALSO INSERT INTO fired VALUES ('rule');
    CREATE TRIGGER insists AFTER INSERT ON notes FOR EACH ROW EXECUTE FUNCTION tell();
    ALTER TABLE notes ENABLE ALWAYS TRIGGER insists)",
               .config = config});
  require_refusal(fleet, {"install"}, "triggers", {"insists", "accept.triggers"});
  fleet.configure(config + "accept: {triggers: [insists]}");
  begin_move(fleet);
  fleet["main"].run("UPDATE notes SET n = 1; DELETE FROM notes WHERE id = 2; DELETE FROM fired");

  require_moves(fleet, {{"notes"}});

  CHECK(fleet["main"].count("fired") == 0);
  CHECK(fleet["s1"].rows("SELECT DISTINCT what FROM fired") == Rows{{"insists"}});
}

TEST_CASE("a move is refused while the shards' schemas differ", "[A16]") {
  const InstalledFleet fleet({.schema =
                                  "CREATE TABLE notes (tenant_id int PRIMARY KEY, n numeric(9,2));"
                                  "INSERT INTO notes VALUES (1, 1.25)"});
  fleet["s1"].run("ALTER TABLE notes ALTER n TYPE numeric(9,1)");
  require_refusal(fleet, {"move", "1", "--to", "s1"}, "schema-differences",
                  {"numeric(9,2)", "numeric(9,1)"});

  fleet["s1"].run("ALTER TABLE notes ALTER n TYPE numeric(9,2)");
  fleet["main"].run("ALTER TABLE notes SET UNLOGGED");
  require_refusal(fleet, {"move", "1", "--to", "s1"}, "left-behind.unlogged", {"SET LOGGED"});
}

}  // namespace pgreshard::test
