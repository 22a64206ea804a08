#include "tests/check/findings.hpp"

namespace pgreshard::test {

using Catch::Contains;

TEST_CASE("check lists every problem in one run, and writes nothing", "[A4][A10][A13]") {
  const Fleet fleet({.schema = R"(
    CREATE TABLE mystery (id int);
    CREATE TABLE keyless (tenant_id int);
    CREATE TABLE deferred (tenant_id int PRIMARY KEY DEFERRABLE);
    CREATE TABLE people (id serial PRIMARY KEY, tenant_id int, email text UNIQUE);
    CREATE FUNCTION nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
    CREATE TRIGGER audit AFTER INSERT ON people FOR EACH ROW EXECUTE FUNCTION nothing();
    CREATE TRIGGER quiet AFTER INSERT ON people FOR EACH ROW EXECUTE FUNCTION nothing();
    CREATE RULE tell AS ON DELETE TO people DO ALSO NOTIFY people;
    ALTER TABLE people ENABLE ALWAYS TRIGGER audit, ENABLE REPLICA RULE tell)"});
  const std::string before = dump(fleet["main"]) + dump(fleet["s1"]);

  const CheckReport report(fleet);

  CHECK(report.code() == 1);
  CHECK_THAT(report.found("classification"), Contains("mystery: nothing says who owns"));
  CHECK_THAT(report.found("replica-identity"),
             Contains("ALTER TABLE keyless REPLICA IDENTITY FULL") && Contains("deferred"));
  CHECK_THAT(report.found("unique-per-shard"), Contains("people_email_key") && !Contains("pkey"));
  CHECK_THAT(report.found("triggers"), Contains("audit") && Contains("tell") && !Contains("quiet"));
  CHECK_THAT(report.found("path-indexes", "warning"),
             Contains("CREATE INDEX CONCURRENTLY ON people (tenant_id);"));
  CHECK(dump(fleet["main"]) + dump(fleet["s1"]) == before);
}

TEST_CASE("rules that do not fit the schema are each explained", "[A3]") {
  const Fleet fleet({.schema = R"(
    CREATE TABLE orders (id serial PRIMARY KEY, tenant_id int);
    CREATE TABLE "Invoices" (id serial PRIMARY KEY, tenant_id int);
    CREATE TABLE texts (tenant_id text PRIMARY KEY);
    CREATE TABLE floats (tenant_id real PRIMARY KEY);
    CREATE TABLE computed (id int PRIMARY KEY, tenant_id int GENERATED ALWAYS AS (id / 9) STORED);
    CREATE TABLE hen (id serial PRIMARY KEY, egg int);
    CREATE TABLE egg (id serial PRIMARY KEY, hen int);
    CREATE TABLE loose (id serial PRIMARY KEY);
    CREATE TABLE typo (id serial PRIMARY KEY, order_id int);
    CREATE TABLE invalid (id serial PRIMARY KEY, order_id int))",
                     .config = R"(
tenant: {column: tenant_id}
tables:
  Invoices: local
  hen: {via: {table: egg, join: {egg: id}}}
  egg: {via: {table: hen, join: {hen: id}}}
  loose: {via: orders}
  typo: {via: {table: orders, join: {ordre_id: id}}}
  invalid: {via: {table: orders, join: {order_id: id}, where: "kind = 'x'"}})"});

  const CheckReport report(fleet);

  const std::string found = report.found("classification");
  CHECK_THAT(found, Contains("did you mean '\"Invoices\"'?"));
  CHECK_THAT(found, Contains("texts: its tenant column tenant_id has type text, but"));
  CHECK_THAT(found, Contains("floats: its tenant column tenant_id has type real"));
  CHECK_THAT(found, Contains("computed: tenant_id decides who owns a row, but is generated"));
  CHECK_THAT(found, Contains("lead back to itself"));
  CHECK_THAT(found, Contains("no foreign key joins it to orders"));
  CHECK_THAT(found, Contains("did you mean order_id?"));
  CHECK_THAT(report.found("ownership-rules"), Contains("invalid") && Contains("kind"));
}

TEST_CASE("only constraints that two shards could break need accepting") {
  const std::string tables = R"(
tenant: {column: tenant_id}
tables: {lines: {via: orders}, users: {local: copy_referenced}, jobs: local}
sequences: {keep: [orders_number_seq]}
)";
  Fleet fleet({.schema = R"(
    CREATE TABLE users (id serial PRIMARY KEY, email text CONSTRAINT asks_email UNIQUE,
                        badge uuid UNIQUE);
    CREATE TABLE orders (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, tenant_id int, code text,
                         token uuid UNIQUE, number serial CONSTRAINT asks_number UNIQUE,
                         during tsrange, UNIQUE (tenant_id, code),
                         badge uuid CONSTRAINT asks_badge UNIQUE REFERENCES users (badge),
                         CONSTRAINT asks_during EXCLUDE USING gist (during WITH &&));
    CREATE UNIQUE INDEX asks_code ON orders (lower(code));
    CREATE TABLE lines (order_id int REFERENCES orders, place int, PRIMARY KEY (order_id, place));
    CREATE TABLE jobs (name text PRIMARY KEY))",
               .config = tables});

  const std::string found = CheckReport(fleet).found("unique-per-shard");
  CHECK(std::ranges::count(found, '\n') == 5);

  fleet.configure(
      tables +
      "accept: {unique_per_shard: [asks_email, asks_number, asks_during, asks_code, asks_badge]}");
  const CheckReport accepted(fleet);
  CHECK(accepted.code() == 0);
  CHECK_THAT(accepted.found("unique-per-shard", "warning"), Contains("asks_email"));
}

TEST_CASE("a foreign key that would dangle after a move is refused", "[A6]") {
  const Fleet fleet({.schema = R"(
    CREATE TABLE users (id serial PRIMARY KEY);
    CREATE TABLE orders (id serial PRIMARY KEY, tenant_id int, user_id int REFERENCES users);
    CREATE TABLE jobs (order_id int REFERENCES orders, user_id int REFERENCES users))",
                     .config = "tenant: {column: tenant_id}\ntables: {users: local, jobs: local}"});

  CHECK_THAT(CheckReport(fleet).found("foreign-keys"),
             Contains("orders_user_id_fkey") && Contains("copy_referenced") &&
                 Contains("jobs_order_id_fkey") && !Contains("jobs_user_id_fkey"));
}

TEST_CASE("each difference between the shards' schemas is named", "[A16]") {
  const Fleet fleet({.schema = R"(
    CREATE TYPE mood AS ENUM ('sad', 'glad');
    CREATE TABLE a (tenant_id int PRIMARY KEY, wider int, extra text, n int CHECK (n > 0), m mood);
    CREATE TABLE b (tenant_id int, code text, PRIMARY KEY (tenant_id, code));
    CREATE TABLE only_home (tenant_id int PRIMARY KEY))"});
  fleet["s1"].run(R"(
    CREATE TYPE mood AS ENUM ('sad');
    CREATE TABLE a (tenant_id int PRIMARY KEY, wider bigint, n int CHECK (n > 1), m mood);
    CREATE TABLE b (tenant_id int PRIMARY KEY, code text NOT NULL))");

  CHECK_THAT(CheckReport(fleet).found("schema-differences"),
             Contains("main has column extra text, and s1 has not") &&
                 Contains("s1 has column wider bigint") && Contains("n > 1") &&
                 Contains("only_home") && Contains("b_pkey") && Contains("'glad'"));
}

TEST_CASE("a shard on which a tenant would lose a trigger or a policy is no destination",
          "[A16][A12][A13]") {
  const InstalledFleet fleet({.schema = R"(
    CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
    CREATE FUNCTION me() RETURNS int RETURN current_setting('app.tenant')::int;
    CREATE FUNCTION shard_number() RETURNS int RETURN 1;
    CREATE TABLE a (tenant_id int PRIMARY KEY, state varchar);
    CREATE TABLE b (LIKE a INCLUDING ALL);
    CREATE TRIGGER stamp BEFORE INSERT ON a FOR EACH ROW WHEN (NEW.state IN ('x', 'y'))
      EXECUTE FUNCTION stamp();
    CREATE TRIGGER stamp BEFORE INSERT ON b FOR EACH ROW EXECUTE FUNCTION stamp();
    CREATE RULE kept AS ON DELETE TO b DO INSTEAD NOTHING;
    CREATE POLICY own ON a TO app USING (tenant_id = me() AND state IN ('x', 'y'));
    ALTER TABLE a ENABLE ROW LEVEL SECURITY;
    ALTER TABLE b ENABLE ROW LEVEL SECURITY;
    CREATE VIEW listed AS SELECT * FROM a WHERE state IN ('x', 'y');
    CREATE VIEW spare AS SELECT 1 AS one;
    INSERT INTO a VALUES (1))"});
  const CheckReport restored(fleet);
  CHECK(restored.found("schema-differences") + restored.found("schema-differences", "warning") ==
        "");

  fleet["s1"].run(R"(
    CREATE OR REPLACE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
    CREATE OR REPLACE FUNCTION me() RETURNS int RETURN 2;
    CREATE OR REPLACE FUNCTION shard_number() RETURNS int RETURN 2;
    ALTER TABLE b DISABLE TRIGGER stamp, DISABLE ROW LEVEL SECURITY;
    DROP RULE kept ON b;
    ALTER POLICY own ON a USING (true);
    CREATE OR REPLACE VIEW listed AS SELECT * FROM a;
    DROP VIEW spare)");

  const CheckReport drifted(fleet);
  CHECK_THAT(drifted.found("schema-differences"),
             Contains("the function public.stamp()") && Contains("the function public.me()") &&
                 Contains("b: main has TRIGGER stamp") && Contains("b: main has RULE kept") &&
                 Contains("b: main has row-level security") &&
                 Contains("s1 has policy own TO app USING true"));
  CHECK_THAT(drifted.found("schema-differences", "warning"),
             Contains("shard_number()") && Contains("the view public.listed") &&
                 Contains("s1: lacks the view public.spare"));
  CHECK(fleet.expect_problem(1, "schema-differences", {"move", "1", "--to", "s1"})
            .output_contains("row-level security"));
}

TEST_CASE("order, names, bounds and a restore's spelling are no difference", "[A8][A9][A16]") {
  const Fleet fleet({.schema = R"(
    CREATE TABLE a (tenant_id int PRIMARY KEY, gone int, state varchar CHECK (state IN ('x', 'y')))
      PARTITION BY RANGE (tenant_id);
    CREATE TABLE a1 PARTITION OF a DEFAULT;
    CREATE INDEX ON a (state);
    ALTER TABLE a DROP gone)"});
  const std::string restored = fleet["main"].value(
      "SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = 'a'::regclass "
      "AND contype = 'c'");
  fleet["s1"].run(fmt::format(R"(
    CREATE TABLE a (state varchar {}, tenant_id int CONSTRAINT other PRIMARY KEY)
      PARTITION BY RANGE (tenant_id);
    CREATE TABLE low PARTITION OF a FOR VALUES FROM (0) TO (9);
    CREATE INDEX other_name ON a (state))",
                              restored));

  fleet.ok({"check"});
}

TEST_CASE("what stays behind is listed, and refused where it is tenant data", "[A16]") {
  Fleet fleet({.schema = R"(
    CREATE UNLOGGED TABLE scratch (tenant_id int PRIMARY KEY);
    CREATE TABLE files (tenant_id int PRIMARY KEY, content oid);
    INSERT INTO files VALUES (1, lo_from_bytea(0, 'x'));
    CREATE MATERIALIZED VIEW totals AS SELECT tenant_id FROM files;
    CREATE MATERIALIZED VIEW overall AS SELECT count(*) FROM files)"});
  fleet["main"].admin().run(R"(
    CREATE FOREIGN DATA WRAPPER nowhere;
    CREATE SERVER nowhere FOREIGN DATA WRAPPER nowhere;
    CREATE FOREIGN TABLE remote (tenant_id int) SERVER nowhere)");

  const CheckReport report(fleet);
  CHECK_THAT(report.found("left-behind"), Contains("ALTER TABLE scratch SET LOGGED") &&
                                              Contains("the column content") &&
                                              Contains("totals") && Contains("remote"));
  CHECK_THAT(report.found("left-behind", "note"), Contains("overall") && Contains("large objects"));

  fleet.configure(
      "tenant: {column: tenant_id}\n"
      "tables: {scratch: local, totals: local, remote: local}");
  fleet["main"].run("ALTER TABLE files ALTER content TYPE bytea USING lo_get(content)");
  // Only a superuser can create the wrapper on s1.
  CHECK(fleet.expect(1, {"check", "--json"}).get_error_codes() == std::set<std::string>{"schema"});
}

TEST_CASE("a sequence needs room in the narrowest column that it reaches", "[A15]") {
  const Fleet fleet({.schema = R"(
    CREATE TABLE roomy (id bigserial PRIMARY KEY, tenant_id int);
    CREATE TABLE tight (id serial PRIMARY KEY, tenant_id int);
    CREATE TABLE wide (id bigserial PRIMARY KEY, tenant_id int);
    CREATE TABLE narrow (tenant_id int PRIMARY KEY, wide_id int REFERENCES wide);
    SELECT setval(name, 2000000000)
    FROM unnest('{roomy_id_seq,tight_id_seq,wide_id_seq}'::regclass[]) name)",
                     .config = "tenant: {column: tenant_id}\nsequences: {keep: [romy_id_seq]}"});

  CHECK_THAT(CheckReport(fleet).found("sequences"),
             Contains("tight.id (integer)") && Contains("narrow.wide_id (integer)") &&
                 !Contains("sequence roomy_id_seq") && Contains("did you mean roomy_id_seq?"));
}

TEST_CASE("references between tenants are counted, with sample keys", "[A5]") {
  const Fleet fleet({.schema = R"(
    CREATE TABLE orders (id serial PRIMARY KEY, tenant_id int, copy_of int REFERENCES orders);
    CREATE TABLE links (id serial PRIMARY KEY, a int REFERENCES orders, b int REFERENCES orders);
    INSERT INTO orders VALUES (1, 1, NULL), (2, 1, 1), (3, 2, 1), (4, NULL, 1), (5, NULL, NULL),
                              (6, 2, 5);
    INSERT INTO links VALUES (7, 1, 2), (8, 1, 3), (9, NULL, NULL))",
                     .config = "tenant: {column: tenant_id}\ntables: {links: {via: orders}}"});

  const CheckReport report(fleet);

  CHECK_THAT(report.found("tenant-references"),
             Contains("2 row(s) point at another tenant's rows in orders") &&
                 Contains("(3) of tenants 2 and 1; (4) of tenants (none) and 1") &&
                 Contains("1 row(s) belong to more than one tenant, such as (id)=(8)"));
  CHECK_THAT(report.found("ownerless-rows", "warning"), Contains("links: 1 of 3"));
}

}  // namespace pgreshard::test
