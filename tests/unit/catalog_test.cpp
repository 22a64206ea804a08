#include "core/postgres/catalog.hpp"

#include <catch2/catch.hpp>

#include "core/ownership/schema_reader.hpp"
#include "tests/support/database.hpp"

namespace pgreshard {
namespace {

using ColumnNames = std::vector<std::string>;

Catalog read_catalog_of(const std::string& schema) {
  const test::Database database;
  database.admin().run(schema);
  Session session({"main", database.url()});
  return read_catalog(session);
}

}  // namespace

TEST_CASE("only types whose binary form holds no OID are portable", "[B5]") {
  const Table table = read_catalog_of(R"(
    CREATE EXTENSION citext;
    CREATE TYPE mood AS ENUM ('ok');
    CREATE TYPE pair AS (a int, b int);
    CREATE DOMAIN positive AS int CHECK (VALUE > 0);
    CREATE DOMAIN small AS positive CHECK (VALUE < 9);
    CREATE TABLE t (yes1 numeric(9,2), yes2 text[], yes3 mood, yes4 small, yes5 tstzrange,
                    no1 mood[], no2 pair, no3 positive[], no4 regclass, no5 xml, no6 aclitem,
                    no7 citext, no8 regtype[]))")
                          .tables.at(0);
  REQUIRE(table.columns.size() == 13);
  for (const Column& column : table.columns) {
    INFO(column.name);
    CHECK(column.portable_binary == column.name.starts_with("yes"));
  }
  CHECK(table.column("yes1").type == "numeric(9,2)");
  CHECK(table.column("yes4").base_type == "integer");
  CHECK(table.column("no7").operator_schema == "public");
  CHECK(table.column("yes2").collation == "default");
}

TEST_CASE("an index reads its keys, its predicate and the sources of generated columns") {
  const Table table = read_catalog_of(R"(
    CREATE TABLE t (a int, b text, c int, d int GENERATED ALWAYS AS (c * 2) STORED, e int, f int);
    CREATE UNIQUE INDEX i ON t (d, lower(b)) WHERE e > 0;
    CREATE INDEX j ON t (f, a) INCLUDE (e))")
                          .tables.at(0);
  CHECK(table.indexes.at(0).columns == ColumnNames{"d", ""});
  CHECK(table.indexes.at(0).inputs == ColumnNames{"b", "c", "d", "e"});
  CHECK(table.indexes.at(1).columns == ColumnNames{"f", "a"});
  CHECK(table.indexes.at(1).inputs == ColumnNames{"a", "f"});
  CHECK(table.key.empty());
}

TEST_CASE("a deferrable or nullable index is no key", "[A10]") {
  const Table table = read_catalog_of(R"(
    CREATE TABLE t (a int PRIMARY KEY DEFERRABLE, b int UNIQUE, c int NOT NULL UNIQUE))")
                          .tables.at(0);
  CHECK(table.key == ColumnNames{"c"});
  CHECK(table.leaves.at(0).identity.empty());
}

TEST_CASE("a partition tree is one table", "[A8]") {
  const Catalog catalog = read_catalog_of(R"(
    CREATE TABLE t (a int, b int, c int, PRIMARY KEY (b, a)) PARTITION BY LIST (a);
    CREATE TABLE t1 PARTITION OF t FOR VALUES IN (1);
    CREATE TABLE t2 PARTITION OF t DEFAULT;
    CREATE UNIQUE INDEX only_here ON t2 (c);
    CREATE TABLE u (x int, y int, FOREIGN KEY (y, x) REFERENCES t);
    CREATE MATERIALIZED VIEW v AS SELECT 1 AS one)");
  REQUIRE(catalog.tables.size() == 2);
  const Table& root = catalog.tables[0];
  REQUIRE(root.leaves.size() == 2);
  CHECK(root.leaves[1].identity == ColumnNames{"b", "a"});
  CHECK(root.indexes.size() == 2);
  REQUIRE(catalog.tables[1].foreign_keys.size() == 1);
  CHECK(catalog.tables[1].foreign_keys[0].columns == ColumnNames{"y", "x"});
  CHECK(catalog.materialized_views.size() == 1);
}

TEST_CASE("tenants are named as PostgreSQL prints them", "[A1]") {
  const test::Database database;
  Session session({"main", database.url()});
  CHECK(canonicalize_tenants(session, "bigint", {"7", "042", " 42"}) == Tenants{{"42"}, {"7"}});
  CHECK(canonicalize_tenants(session, "text", {"NULL", "a\"b"}) == Tenants{{"NULL"}, {"a\"b"}});
  CHECK_THROWS_AS(canonicalize_tenants(session, "uuid", {"42"}), UsageError);
}

}  // namespace pgreshard
