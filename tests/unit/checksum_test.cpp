#include <rapidcheck.h>
#include <rapidcheck/catch.h>

#include <catch2/catch.hpp>
#include <set>

#include "core/ownership/schema_reader.hpp"
#include "mover/verification/verification.hpp"
#include "tests/support/database.hpp"
#include "tests/values/type_samples.hpp"
#include "verifier/checksum/comparer.hpp"
#include "verifier/checksum/differences.hpp"

namespace pgreshard {
namespace {

using KeyTexts = std::multiset<std::string>;

// Tenant 1 in two databases on different servers.
struct TwoCopies {
  explicit TwoCopies(const std::string& schema, const std::string& copy_options = "")
      : copy(test::Server::shared(1), copy_options) {
    original.run(schema);
    copy.run(schema);
    config.tenancy.column = "tenant_id";
    scope.emplace(read_sharding_schema(originals[0], config), Tenants{{"1"}});
  }

  KeyTexts find_differing_keys() {
    KeyTexts keys;
    find_differences(config, *scope, scope->sharding_schema().with_role(TableRole::tenant),
                     originals, copies, {}, [&](const ClassifiedTable&, const Keys& found) {
                       for (const Key& key : found) {
                         keys.insert(key.back().value_or("NULL"));
                       }
                     });
    return keys;
  }

  DifferenceReport report() {
    DifferenceReport found;
    Comparer(*scope, originals, copies,
             [&](CopyPair& pair, const ClassifiedTable& table, const RowDifferences& rows) {
               found.add(pair, table, rows);
             })
        .compare({ChecksumChunk{scope->sharding_schema().tables.data(), {}}}, 0, "");
    return found;
  }

  test::Database original;
  test::Database copy;
  SessionPool originals{{"main", original.url()}, 2};
  SessionPool copies{{"s1", copy.url()}, 2};
  Config config;
  std::optional<Scope> scope;
};

std::string fill_samples() {
  return test::sample_types_schema + test::make_samples_table() + test::insert_samples(1, 0);
}

}  // namespace

TEST_CASE("values that differ in any way have different hashes", "[D1][B1][B4][B5]") {
  TwoCopies copies(fill_samples());
  const Table& table = copies.scope->sharding_schema().tables.at(0);
  for (std::size_t i = 0; i < test::type_samples.size(); ++i) {
    const test::TypeSamples& samples = test::type_samples[i];
    for (const TextForm form : {TextForm::stored, TextForm::utf8}) {
      const std::string required = fmt::format("r{}", i);
      const std::string optional = fmt::format("o{}", i);
      const Rows counts = copies.originals[0].run(fmt::format(
          "SELECT count(DISTINCT {}), count(DISTINCT {}), count(DISTINCT {}) FROM public.samples t",
          build_row_hash(table, {required}, "t", form),
          build_row_hash(table, {optional}, "t", form),
          build_value_hash(table.column(optional), "t", "1::bigint", form)));
      const auto values = static_cast<std::int64_t>(samples.values.size());
      INFO(samples.type);
      CHECK(counts.front().integer(0) == values);
      CHECK(counts.front().integer(1) == values + 1);
      CHECK(counts.front().integer(2) == values + 1);
    }
  }
}

TEST_CASE("a NULL in a column that the catalog calls NOT NULL hides no other column", "[F13]") {
  TwoCopies copies(fill_samples());
  Table table = copies.scope->sharding_schema().tables.at(0);
  for (Column& column : table.columns) {
    column.not_null = true;
  }
  for (std::size_t i = 0; i < test::type_samples.size(); ++i) {
    const std::string optional = fmt::format("o{}", i);
    const Rows counts = copies.originals[0].run(fmt::format(
        "SELECT count(DISTINCT {}), count(DISTINCT {}) FROM (SELECT number AS id, {} FROM "
        "public.samples, generate_series(1, 2) number) t",
        build_row_hash(table, {optional}, "t", TextForm::stored),
        build_row_hash(table, {"id", optional}, "t", TextForm::stored), optional));
    const std::int64_t value_count = std::ssize(test::type_samples[i].values) + 1;
    INFO(test::type_samples[i].type);
    CHECK(counts.front().integer(0) == value_count);
    CHECK(counts.front().integer(1) == 2 * value_count);
  }
}

TEST_CASE("one damaged value of any type is found and named", "[D1]") {
  TwoCopies copies(fill_samples());
  test::Client vandal = copies.copy.owner();
  REQUIRE(copies.report().tables().empty());
  rc::prop("in any row and column", [&] {
    const auto pick = [](std::size_t low, std::size_t high) {
      return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(low, high));
    };
    const std::size_t type = pick(0, test::type_samples.size());
    const test::TypeSamples& samples = test::type_samples[type];
    const std::size_t row = pick(0, test::sample_rows - 1);
    const bool optional = *rc::gen::arbitrary<bool>();
    const std::string column = fmt::format("{}{}", optional ? "o" : "r", type);
    const std::size_t shift = pick(optional ? 0 : 1, samples.values.size());
    const auto set = [&](const std::string& value) {
      vandal.run(fmt::format("UPDATE samples SET {} = {} WHERE id = {}", column, value, row));
    };
    set(shift == 0 ? "NULL" : samples.value(row + shift));
    const DifferenceReport report = copies.report();
    set(samples.value(row));

    const auto& examples = report.tables().at("samples").examples;
    RC_ASSERT(examples.size() == 1U);
    RC_ASSERT(*examples[0].key.at(0) == std::to_string(row));
    RC_ASSERT(examples[0].columns.size() == 1U);
    RC_ASSERT(examples[0].columns[0].name == column);
  });
}

TEST_CASE("equal values hash alike in another encoding", "[B3]") {
  TwoCopies copies(fill_samples(), "ENCODING 'LATIN1' LOCALE 'C'");
  CHECK(copies.find_differing_keys().empty());
  copies.copy.run("UPDATE samples SET r9 = 'è' WHERE id = 8");
  CHECK(copies.find_differing_keys() == KeyTexts{"8"});
}

TEST_CASE("narrowing names exactly the rows that differ", "[D3]") {
  TwoCopies copies(
      "CREATE TABLE t (tenant_id int NOT NULL, id int PRIMARY KEY, v int);"
      "INSERT INTO t SELECT 1, n, n FROM generate_series(1, 30000) n; ANALYZE t");
  copies.config.move.chunk_size = GENERATE(4 * kKilobyte, 16 * kMegabyte);
  const int step = GENERATE(20000, 500, 1);
  copies.copy.run(
      fmt::format("UPDATE t SET v = 0 WHERE id % {} = 0; DELETE FROM t WHERE id = 7;"
                  "INSERT INTO t VALUES (1, -5, 0), (1, 99999, 0), (2, 50000, 0)",
                  step));
  std::set<std::string> expected{"7", "-5", "99999"};
  for (int id = step; id <= 30000; id += step) {
    expected.insert(std::to_string(id));
  }
  CHECK((copies.find_differing_keys() == KeyTexts(expected.begin(), expected.end())));

  copies.copy.run("TRUNCATE t");
  CHECK(copies.find_differing_keys().size() == 30000);
}

TEST_CASE("text keys that sort differently are no difference", "[C5]") {
  TwoCopies copies(
      "CREATE TABLE t (tenant_id int NOT NULL, id text PRIMARY KEY); INSERT INTO t SELECT 1, "
      "chr(65 + n % 26 + n % 2 * 32) || n FROM generate_series(1, 9000) n; ANALYZE t",
      "LOCALE_PROVIDER icu ICU_LOCALE 'en'");
  copies.config.move.chunk_size = 4 * kKilobyte;
  CHECK(copies.find_differing_keys().empty());
  copies.copy.run("DELETE FROM t WHERE id = 'b1'");
  CHECK(copies.find_differing_keys() == KeyTexts{"b1"});
}

TEST_CASE("rows without a key are counted with their duplicates", "[D2][A10]") {
  TwoCopies copies(
      "CREATE TABLE t (tenant_id int, p point, j json);"
      "INSERT INTO t VALUES (1, '(1,2)', '1'), (1, '(1,2)', '1'), (1, NULL, NULL)");
  CHECK(copies.find_differing_keys().empty());
  copies.copy.run("UPDATE t SET j = '2' WHERE j IS NOT NULL");
  CHECK(copies.find_differing_keys() == KeyTexts{"1", "1", "2", "2"});
}

}  // namespace pgreshard
