#include "tests/support/harness.hpp"

namespace pgreshard::test {
namespace {

constexpr const char* kNotesSchema = R"(
CREATE TABLE notes (tenant_id int, id int, author int, PRIMARY KEY (tenant_id, id));
INSERT INTO notes VALUES (1, 1, 1), (2, 1, 1);
CREATE TABLE tmp_import (tenant_id int, id serial) PARTITION BY LIST (tenant_id);
CREATE TABLE import_rest PARTITION OF tmp_import DEFAULT;
CREATE SCHEMA vendor;
CREATE TABLE vendor.cache (id int);
CREATE SEQUENCE vendor.counter CYCLE MAXVALUE 9;
CREATE SCHEMA billing;
CREATE TABLE billing.scratch (id int);
CREATE TABLE billing.plans (id int PRIMARY KEY);
INSERT INTO billing.plans VALUES (1);
)";

constexpr const char* kProviderSchema = R"(
CREATE SCHEMA auth;
CREATE TABLE auth.users (id serial PRIMARY KEY, tenant_id int);
INSERT INTO auth.users VALUES (1, 1);
CREATE TYPE auth.level AS ENUM ('low');
GRANT USAGE ON SCHEMA auth TO app;
CREATE INDEX ON auth.users (tenant_id);
)";

constexpr const char* kIgnoreRules = R"(
tenant: {column: tenant_id}
tables: {"auth.*": ignore, "tmp_*": ignore, "vend*.*": ignore, "billing.*": ignore,
         billing.plans: reference}
)";

}  // namespace

TEST_CASE("ignored tables need no rights, and are neither copied nor compared", "[I11]") {
  Fleet fleet({.schema = kNotesSchema});
  fleet["main"].admin().run(kProviderSchema);
  fleet["s1"].admin().run(
      "CREATE SCHEMA auth; CREATE TABLE auth.sessions (id uuid); CREATE TABLE auth.users (id int);"
      "CREATE TYPE auth.level AS ENUM ('high')");
  fleet.expect_error(1, "rights", {"check"});

  fleet.configure(kIgnoreRules);
  fleet.ok({"check"});
  fleet.ok({"install"});
  fleet.ok({"check"});
  fleet.ok({"move", "1", "--to", "s1"});
  require_same_rows(fleet["main"], fleet["s1"], {"notes"}, "tenant_id = 1");
  CHECK(fleet["s1"].count("billing.plans") == 1);
  CHECK(fleet["s1"].count("pg_class",
                          "relname ~ '^(tmp_import|import_rest|cache|counter|scratch)'") == 0);
  CHECK(fleet["s1"].count("auth.users") == 0);
  CHECK(fleet["main"].count("pg_sequences", "sequencename = 'counter' AND increment_by = 1") == 1);

  fleet["main"].admin().run(
      "ALTER TABLE notes ADD CONSTRAINT link FOREIGN KEY (author) REFERENCES auth.users");
  fleet.expect_error(1, "foreign-keys", {"check"});
  fleet["main"].admin().run(
      "ALTER TABLE notes DROP CONSTRAINT link;"
      "ALTER TABLE auth.users ADD FOREIGN KEY (tenant_id, id) REFERENCES notes");
  fleet.expect_error(1, "foreign-keys", {"check"});
}

}  // namespace pgreshard::test
