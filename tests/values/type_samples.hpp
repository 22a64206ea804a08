#pragma once

#include <fmt/format.h>

#include <string>
#include <vector>

#include "tests/support/client.hpp"

namespace pgreshard::test {

/// Values of one type that all differ, though many are equal by `=` or by the type's own hash.
struct TypeSamples {
  std::string type;
  std::vector<std::string> values;

  [[nodiscard]] std::string value(std::size_t index) const {
    return fmt::format("{}::{}", literal(values.at(index % values.size())), type);
  }
};

/// Run it as the database's owner.
inline constexpr const char* sample_types_schema = R"(
  CREATE EXTENSION citext;
  CREATE EXTENSION hstore;
  CREATE EXTENSION ltree;
  CREATE TYPE mood AS ENUM ('sad', 'ok', 'happy');
  CREATE TYPE pair AS (a text, b mood);
  CREATE DOMAIN big AS bigint;
  CREATE DOMAIN amount AS numeric;
  CREATE DOMAIN blob AS bytea;
  CREATE DOMAIN document AS jsonb;
  CREATE DOMAIN flag AS boolean;
  CREATE DOMAIN moment AS timestamptz;
  CREATE TYPE text_range AS RANGE (subtype = text, collation = "C");
  CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
)";

inline const std::vector<TypeSamples> type_samples{
    {"smallint", {"0", "1", "-1", "32767"}},
    {"integer", {"0", "1", "-1", "2", "-2147483648"}},
    {"bigint", {"0", "1", "4294967296", "4294967297", "-1", "-4294967296", "9223372036854775807"}},
    {"numeric",
     {"0", "0.0", "1", "-1", "1.0", "1.00", "10000", "0.0001", "NaN", "Infinity", "-Infinity"}},
    {"numeric(14,2)", {"0", "1", "-1", "10000", "100000000", "0.01", "NaN"}},
    {"real", {"0", "-0", "1", "1.0000001", "NaN", "Infinity", "-Infinity", "1e-45"}},
    {"double precision", {"0", "-0", "0.3", "0.30000000000000004", "NaN", "-Infinity", "5e-324"}},
    {"money", {"0", "0.01", "-0.01", "42949672.96", "1234567.89"}},
    {"boolean", {"true", "false"}},
    {"text", {"", "NULL", "null", "\\N", " ", "a", "A", "a ", "é", "tab\tline\nquote\"'"}},
    {"varchar(9)", {"", "a", "a ", "é"}},
    {"char(3)", {"", "a", " a", "é"}},
    {"bpchar", {"", " ", "a", "a "}},
    {"\"char\"", {"", "a", "b"}},
    {"name", {"", "a", "A"}},
    {"bytea", {"\\x", "\\x00", "\\x0000", "\\xff", "\\x5c"}},
    {"uuid",
     {"00000000-0000-0000-0000-000000000000", "00000000-0000-0000-0000-000000000001",
      "10000000-0000-0000-0000-000000000000"}},
    {"date", {"2000-01-01", "2001-02-03", "2001-03-02", "0044-03-15 BC", "0044-03-15", "infinity"}},
    {"time", {"00:00", "24:00", "00:00:00.000001", "01:11:34.967296"}},
    {"timetz", {"12:00+00", "13:00+01", "12:00+01"}},
    {"timestamp",
     {"2000-01-01 00:00:00.000001", "2000-01-01 01:11:34.967296", "0001-01-01 BC", "infinity",
      "-infinity"}},
    {"timestamptz",
     {"2000-01-01 00:00:00.000001+00", "2000-01-01 01:11:34.967296+00", "4713-01-01 00:00+00 BC",
      "infinity", "-infinity"}},
    {"interval",
     {"0", "1 day", "24 hours", "1 month", "30 days", "-1 day +2 hours", "-1 day -2 hours"}},
    {"json", {"null", "\"null\"", "{\"a\":1}", "{\"a\": 1}", "{\"a\":1,\"a\":1}"}},
    {"jsonb",
     {"null", "\"null\"", "1", "-1", "1.0", "[1]", "[[1]]", "[]", "{}", "[1,2]", "[2,1]", "[1,1]",
      "{\"é\":1,\"zz\":2,\"z\":-3}", "{\"é\":2,\"zz\":1,\"z\":-3}"}},
    {"jsonpath", {"$.a", "$.b"}},
    {"xml", {"<a/>", "<a></a>", "text <b>é</b>"}},
    {"inet", {"10.0.0.1", "10.0.0.1/8", "::1"}},
    {"cidr", {"10.0.0.0/8", "10.0.0.0/9"}},
    {"macaddr", {"08:00:2b:01:02:03", "08:00:2b:01:02:04"}},
    {"varbit", {"", "0", "00", "1"}},
    {"point", {"(0,0)", "(-0,0)", "(0,1e-9)", "(0.1,0.30000000000000004)"}},
    {"box", {"(1,2),(0,0)", "(2,1),(0,0)"}},
    {"tsvector", {"", "a", "a:1", "a:1A"}},
    {"tsquery", {"a & b", "b & a"}},
    {"pg_lsn", {"0/1", "1/0"}},
    {"oid", {"0", "1", "4294967295"}},
    {"regclass", {"pg_class", "samples"}},
    {"regtype", {"integer", "mood", "pair"}},
    {"aclitem", {"app=r/reshard", "app=w/reshard"}},
    {"integer[]", {"{}", "{NULL}", "{0}", "{1,2}", "{2,1}", "{{1,2}}", "{{1},{2}}", "[0:1]={1,2}"}},
    {"text[]", {"{}", "{NULL}", "{\"NULL\"}", "{\"\"}", "{a,b}", "{\"a,b\"}"}},
    {"numeric[]", {"{1}", "{-1}", "{1.0}"}},
    {"interval[]", {"{1 day}", "{24 hours}"}},
    {"numrange", {"empty", "(,)", "[1,2)", "[1,2]", "[1.0,2)"}},
    {"tstzrange",
     {"[2020-01-02 00:00+00,)", "[2020-02-01 00:00+00,)", "[2020-01-02 00:00+00,infinity)"}},
    {"int4multirange", {"{}", "{[1,2)}", "{[1,2),[3,4)}"}},
    {"mood", {"sad", "ok", "happy"}},
    {"mood[]", {"{sad}", "{ok,sad}", "{sad,ok}"}},
    {"pair", {"(,)", "(\"\",)", "(a,)", "(a,ok)"}},
    {"pair[]", {"{NULL}", "{\"(,)\"}", "{\"(a,ok)\"}"}},
    {"big", {"1", "4294967296"}},
    {"big[]", {"{1}", "{4294967296}"}},
    {"amount", {"1", "-1", "1.0", "NaN"}},
    {"blob", {"\\x", "\\x00"}},
    {"document", {"1", "-1", "{\"a\":[]}", "{\"a\":{}}"}},
    {"flag", {"true", "false"}},
    {"moment", {"2020-01-02 00:00+00", "infinity"}},
    {"text_range", {"[a,b)", "[A,b)"}},
    {"text_range[]", {"{\"[a,b)\"}", "{empty}"}},
    {"citext", {"a", "A"}},
    {"hstore", {"", "a=>NULL", "a=>\"NULL\"", "a=>b"}},
    {"ltree", {"a.b", "a.c"}},
    {"text COLLATE caseless", {"a", "A"}},
};

inline constexpr int sample_rows = 16;

/// The table `samples`. For the Nth type it has the columns `rN`, which is NOT NULL, and `oN`.
inline std::string make_samples_table() {
  std::string sql = "CREATE TABLE samples (tenant_id int NOT NULL, id int PRIMARY KEY";
  for (std::size_t i = 0; i < type_samples.size(); ++i) {
    sql += fmt::format(", r{0} {1} NOT NULL, o{0} {1}", i, type_samples[i].type);
  }
  return sql + ");";
}

/// Rows with the ids from `first_id` on, which between them hold every value. The last has NULLs.
inline std::string insert_samples(int tenant, int first_id) {
  std::string sql;
  for (int row = 0; row < sample_rows; ++row) {
    sql += fmt::format("INSERT INTO samples VALUES ({}, {}", tenant, first_id + row);
    for (const TypeSamples& samples : type_samples) {
      const std::string value = samples.value(static_cast<std::size_t>(row));
      sql += fmt::format(", {}, {}", value, row == sample_rows - 1 ? "NULL" : value);
    }
    sql += ");";
  }
  return sql;
}

}  // namespace pgreshard::test
