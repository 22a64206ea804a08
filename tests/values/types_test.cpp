#include "tests/support/harness.hpp"
#include "tests/values/type_samples.hpp"

namespace pgreshard::test {
namespace {

// The tenant's rows arrive by backfill, by a streamed insert, by a streamed update and by repair.
void move_every_type(const Fleet& fleet) {
  fleet.ok({"install"});
  fleet.ok({"move", "1", "--to", "s1", "--until", "replay"});
  std::string rotation;
  for (std::size_t i = 0; i < type_samples.size(); ++i) {
    rotation += fmt::format("{0}r{1} = next.r{1}, o{1} = next.o{1}", i == 0 ? "" : ", ", i);
  }
  fleet["main"].run("SET lc_monetary = 'C';" + insert_samples(1, 200) +
                    fmt::format("UPDATE samples SET {} FROM samples next "
                                "WHERE samples.id >= 100 AND next.id = samples.id + 1",
                                rotation));
  fleet.ok({"verify", "1"});
  fleet["s1"].admin().run(
      "SET session_replication_role = replica; DELETE FROM samples WHERE id >= 100 AND id % 2 = 0");
  fleet.ok({"verify", "1", "--repair"});
  fleet.ok({"move", "1", "--to", "s1"});
  fleet.ok({"verify", "1"});
  CHECK(fleet["s1"].count("samples") == 3 * sample_rows);
}

constexpr const char* samples_config =
    "tenant: {column: tenant_id}\naccept: {unique_per_shard: all}";

std::string make_all_types_schema() {
  return sample_types_schema + make_samples_table() + insert_samples(1, 0) +
         insert_samples(1, 100) + insert_samples(2, -100);
}

}  // namespace

TEST_CASE("every type arrives unchanged", "[B1][B4][B5]") {
  const Fleet fleet({.schema = make_all_types_schema(), .config = samples_config});
  move_every_type(fleet);
  require_same_rows(fleet["main"], fleet["s1"], {"samples"}, "tenant_id = 1");
}

TEST_CASE("every type arrives unchanged between servers with other settings", "[B2]") {
  const Fleet fleet({.schema = make_all_types_schema(),
                     .config = "tenant: {column: tenant_id}\n"
                               "accept: {unique_per_shard: all, differences: [locale, setting.*]}",
                     .shards = {{"main"}, {"s1", "LOCALE_PROVIDER icu ICU_LOCALE 'sv'"}}});
  const auto set = [&](const std::string& shard, const std::vector<std::string>& settings) {
    for (const std::string& setting : settings) {
      fleet[shard].admin().run(
          fmt::format("ALTER DATABASE {} SET {}", fleet[shard].name(), setting));
    }
  };
  set("main", {"DateStyle = 'SQL, DMY'", "IntervalStyle = sql_standard",
               "TimeZone = 'Asia/Kathmandu'", "extra_float_digits = -9", "bytea_output = escape"});
  set("s1", {"DateStyle = 'Postgres, MDY'", "IntervalStyle = iso_8601", "array_nulls = off",
             "TimeZone = 'America/St_Johns'", "xmloption = document", "lc_monetary = 'C.UTF-8'"});
  move_every_type(fleet);
  require_same_rows(fleet["main"], fleet["s1"], {"samples"}, "tenant_id = 1");
}

TEST_CASE("every type arrives unchanged in a table with no key", "[A10][B5]") {
  const Fleet fleet(
      {.schema = make_all_types_schema() +
                 "ALTER TABLE samples DROP CONSTRAINT samples_pkey, REPLICA IDENTITY FULL"});
  move_every_type(fleet);
  require_same_rows(fleet["main"], fleet["s1"], {"samples"}, "tenant_id = 1");
}

}  // namespace pgreshard::test
