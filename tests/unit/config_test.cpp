#include <rapidcheck.h>
#include <rapidcheck/catch.h>

#include <catch2/catch.hpp>
#include <regex>

#include "core/config/config_file.hpp"
#include "core/util/spelling.hpp"
#include "core/util/sql_text.hpp"
#include "tests/support/files.hpp"

namespace pgreshard {
namespace {

using namespace std::chrono_literals;

Config parse_config_text(const std::string& text) {
  static const auto path = test::create_temp_directory() / "pgreshard.yaml";
  test::write_file(path, text);
  return read_config(path);
}

const std::string kWholeConfig = R"(shards:
  main: &big {url: "postgresql://db0/shop", weight: 2.5, capacity: 1.5 GB}
  no: {<<: *big, url: dbname=other, dedicated: [042, on]}
home: no
directory: {url: "postgresql://control/reshard"}
tenant: {table: Billing.Tenants, column: '"TenantId"'}
tables:
  invoices: {column: account_id}
  notes: {via: orders}
  '"a.b"."c""d"':
    via:
      - {table: orders, join: {subject_id: id}, where: "subject_type = 'Order'"}
      - invoices
  countries: reference
  users: {local: copy_referenced}
sequences: {stride: 8, keep: [invoice_numbers]}
accept: {unique_per_shard: all, slots: [debezium], triggers: }
move:
  max_pause: 250ms
  hold: 1h 30m   # a comment
  cutover_window: "23:00-04:30 UTC"
  lanes: 2
  chunk_size: 64kB
throttle: {max_rate: 200MB/s}
router:
  pgbouncer:
    - {admin: "port=6432 dbname=pgbouncer", file: tenants.ini, tenants: [42]}
hooks: {before_cutover: [./notify, before], after_cutover: [logger], timeout: 5s}
)";

std::string encode_utf16(const std::string& ascii) {
  std::string wide = "\xFF\xFE";
  for (const char letter : ascii) {
    wide += {letter, '\0'};
  }
  return wide;
}

}  // namespace

TEST_CASE("every setting is read, however the file was saved") {
  const Config config = parse_config_text(GENERATE(
      as<std::string>{}, kWholeConfig, "\xEF\xBB\xBF" + kWholeConfig,
      "---\n" + kWholeConfig + "...\n", std::regex_replace(kWholeConfig, std::regex("\n"), "\r\n"),
      encode_utf16(kWholeConfig), std::regex_replace(kWholeConfig, std::regex("\n"), "\r")));
  const ShardConfig& second = config.shards.at(1);
  CHECK(config.default_home().name == "no");
  CHECK(second.connection == "dbname=other");
  CHECK(second.weight == 2.5);
  CHECK(second.capacity == 1536 * kMegabyte);
  CHECK(second.dedicated == Tenants{{"042"}, {"on"}});
  CHECK(config.tenancy.table.value().name == QualifiedName{"billing", "tenants"});
  CHECK(config.tenancy.column == "TenantId");
  const TableRule& polymorphic = config.tenancy.tables.at(2);
  CHECK(polymorphic.table.name == QualifiedName{"a.b", "c\"d"});
  CHECK(polymorphic.via.at(0).condition == "subject_type = 'Order'");
  CHECK(polymorphic.via.at(1).table.name.name == "invoices");
  CHECK(config.tenancy.tables.at(4).role == TableRole::copy_referenced);
  CHECK(config.sequences.stride == 8);
  CHECK(config.accept.all_unique_per_shard);
  CHECK(config.move.max_pause == 250ms);
  CHECK(config.move.hold == 90min);
  CHECK(config.move.cutover_window.value().end == 270min);
  CHECK(config.move.chunk_size == 65536);
  CHECK(config.throttle.max_rate == 200 * kMegabyte);
  const auto directory = std::filesystem::path(config.path).parent_path();
  CHECK(config.pgbouncers.at(0).file == directory / "tenants.ini");
  CHECK(config.hooks.before_cutover == CommandLine{directory / "notify", "before"});
  CHECK(config.hooks.after_cutover == CommandLine{"logger"});
  CHECK(config.hooks.timeout == 5s);
}

TEST_CASE("any name survives being written to the configuration") {
  rc::prop("as a key and as a value", [] {
    const auto chunk = rc::gen::element<std::string>("a", "B", " ", "\"", "'", ".", ",", ":", "#",
                                                     "{", "]", "\\", "\n", "é", "null", "-", "?");
    std::string name;
    for (const std::string& each : *rc::gen::nonEmpty(
             rc::gen::resize(8, rc::gen::container<std::vector<std::string>>(chunk)))) {
      name += each;
    }
    const Config config = parse_config_text(fmt::format(
        "shards: {{a: {{url: dbname=x}}}}\ntenant: {{column: {0}}}\ntables:\n  {0}: local\n"
        "accept: {{slots: [{1}]}}",
        format_yaml_scalar(format_display_name(name)), format_yaml_scalar(name)));
    RC_ASSERT(config.tenancy.column == name);
    RC_ASSERT(config.tenancy.tables.at(0).table.name.name == name);
    RC_ASSERT(config.accept.slots.at(0) == name);
  });
}

}  // namespace pgreshard
