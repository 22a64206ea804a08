#include "tests/support/harness.hpp"

namespace pgreshard::test {
namespace {

// No case gets as far as a connection.
const std::string valid_start = "shards:\n  main: {url: dbname=unused}\ntenant: {column: t}\n";

Outcome load_config_text(const std::string& text) {
  const auto directory = create_temp_directory();
  write_file(directory / "pgreshard.yaml", text);
  return Process({.command = {get_binary_path(), "check"}, .directory = directory}).wait();
}

void require_config_error(const std::string& text, const std::vector<std::string>& phrases) {
  const Outcome outcome = load_config_text(text);
  INFO(text.substr(0, 500) << "\n" << outcome);
  CHECK(outcome.code == 2);
  CHECK_FALSE(outcome.output_contains("hunter2"));
  for (const std::string& phrase : phrases) {
    INFO(phrase);
    CHECK(outcome.output_contains(phrase));
  }
}

}  // namespace

TEST_CASE("a code fence or a tab is named with its line") {
  require_config_error("```yaml\n" + valid_start + "```\n", {"pgreshard.yaml:1:", "code fence"});
  require_config_error(valid_start + "move:\n\thold: 1h\n", {"pgreshard.yaml:5:", "with a tab"});
}

TEST_CASE("a mistake in the configuration is named with its line and the nearest valid name") {
  const std::vector<std::pair<std::string, std::string>> mistakes{
      {"trottle: {}", "did you mean \"throttle\""},
      {"move: {max_puase: 1s}", "did you mean \"max_pause\""},
      {"move: {hold: 1h, hold: 2h}", "repeated"},
      {"tenant: {column: u}", "first at pgreshard.yaml:3"},
      {"home: mian", "did you mean \"main\""},
      {"tables: {a: refrence}", "did you mean \"reference\""},
      {"tables: {a: seed}", "{local: seed}"},
      {"tables: {a: {local: sed}}", "did you mean \"seed\""},
      {"tables: {a: {column: b, via: c}}", "exactly one"},
      {"tables: {a: }", "exactly one"},
      {"tables: {Order Items: local}", "'\"Order Items\"'"},
      {"tables: {a: {via: {table: b, on: {c: d}}}}", "unknown key \"on\""},
      {"tables: [a, b]", "found a list"},
      {"sequences: {keep: [a], range: [A]}", "also under sequences.keep"},
      {"sequences: {space: [Order Ids*]}", "not a name as SQL writes it"},
      {"sequences: {rnage: [a]}", "did you mean \"range\""},
      {"sequences: {range: [{name: a, original_step: 0}]}", "other than 0"},
      {"move: {hold: 24}", "with a unit"},
      {"move: {hold: -1h}", "with a unit"},
      {"move: {hold: 99999999999999999999d}", "with a unit"},
      {"move: {hold: }", "found nothing"},
      {"move: {max_pause: 0s}", "at least 1ms"},
      {"move: {lanes: 2.5}", "whole number from 1 to 64"},
      {"move: {max_retained_wal: \"1,5GB\"}", "such as 20GB"},
      {"move: {cutover_window: 02:00-04:00}", "UTC"},
      {"move: {cutover_window: \"25:00-04:00 UTC\"}", "times of day"},
      {"throttle: {max_rate: fast}", "200MB/s"},
      {"hooks: {before_cutover: ./notify before}", "expected a list"},
      {"router: {pgbouncer: [{admin: dbname=x}]}", "\"file\" is missing"},
      {"router: {pgbouncer: [{admin: dbname=x, file: f, write_alias: one}]}", "{tenant}"},
      {"router: {pgbouncer: [{admin: dbname=x, file: f, options: password=x}]}", "auth_file"},
      {"router: {pgbouncer: [{admin: dbname=x, file: f, probe: host=x}]}", "user=app"},
      {"router: {command: [{pause: [a], repoint: [b]}]}", "\"resume\" is missing"},
      {"directory: {url_env: PGRESHARD_NEVER_SET}", "PGRESHARD_NEVER_SET is not set"},
      {"move: {hold: *nowhere}", "not valid YAML"},
  };
  for (const auto& [line, phrase] : mistakes) {
    require_config_error(valid_start + line + "\n", {"pgreshard.yaml:4:", phrase});
  }
}

TEST_CASE("what the configuration must have is asked for") {
  require_config_error("", {"\"shards\" is missing"});
  require_config_error("shards: {a: {url: dbname=x}}", {"\"tenant\" is missing"});
  require_config_error("shards: {\"a b\": {url: dbname=x}}", {"a shard's name"});
  require_config_error("shards: {a: {url: \"\"}}", {"empty"});
  require_config_error(valid_start + "---\nmove: {hold: 0s}\n", {"second YAML document"});

  const Outcome absent =
      Process({.command = {get_binary_path(), "check"}, .directory = create_temp_directory()})
          .wait();
  CHECK(absent.code == 2);
  CHECK(absent.output_contains("pgreshard init"));
}

TEST_CASE("no error in the configuration shows a password") {
  for (const char* shard : {
           "main: postgresql://u:hunter2@h/d",
           "main: {url: \"postgresql://u:hunter2%zz@h/d\"}",
           "main: {url: \"postgresql://u:hunter2/x@h/d\"}",
           "main: {url: \"postgresql://u:x@hunter2@h/d\"}",
           "main: {url_env: \"postgresql://u:hunter2@h/d\"}",
           "main: {url: host=h password=a,hunter2}",
           "main: {url: dbname=d, password: hunter2}",
           "main: {url: dbname=d, weight: \"password=hunter2\"}",
           "\"postgresql://u:hunter2@h/d\": {}",
       }) {
    require_config_error(fmt::format("shards:\n  {}\ntenant: {{column: t}}\n", shard),
                         {"pgreshard.yaml:2:"});
  }
}

TEST_CASE("a configuration that is huge, deep or circular is refused") {
  require_config_error(valid_start + "move: &loop {hold: *loop}\n", {"nested too deeply"});
  require_config_error(valid_start + "move: " + std::string(100'000, '['), {"pgreshard.yaml:4"});
  require_config_error(valid_start + std::string(17U << 20U, '#'), {"larger than"});
  require_config_error(",s", {"pgreshard.yaml:1", "stray punctuation"});

  std::string multiplying = valid_start + "a0: &a0 " + std::string(10'000, 'x') + "\n";
  for (int level = 1; level < 10; ++level) {
    multiplying +=
        fmt::format("a{0}: &a{0} [*a{1}, *a{1}, *a{1}, *a{1}, *a{1}, *a{1}]\n", level, level - 1);
  }
  require_config_error(multiplying, {"aliases expand too far"});
}

}  // namespace pgreshard::test
