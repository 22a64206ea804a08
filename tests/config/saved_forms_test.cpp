#include <boost/algorithm/string/replace.hpp>

#include "tests/support/harness.hpp"

// The forms in which editors, terminals and web pages hand over a configuration.
namespace pgreshard::test {
namespace {

const std::string kNonBreakingSpace = "\u00A0";

// Each line after `shards`, which is set apart because its URLs vary.
const std::vector<std::string> kSavedLines{
    "tenant:",
    "  column: tenant_id",
    "tables:",
    "  plans: reference",
    "  roles: {column: tenant_id, nulls: reference}",
    "  \"auth.*\": ignore",
    "sequences:",
    "  keep: [\"ticket_*\", order_ids]",
    "accept:",
    "  publications: [warehouse]",
    "  differences:",
    "    - \"setting.timezone\"",
    "move: {hold: 1h 30m}",
};

// `check` is Ready only if it reads each of kSavedLines but the last as it is meant.
constexpr const char* kSavedSchema = R"(
CREATE TABLE plans (id int PRIMARY KEY);
CREATE TABLE roles (tenant_id int, id uuid PRIMARY KEY);
INSERT INTO roles VALUES (NULL, gen_random_uuid());
CREATE SCHEMA auth;
CREATE TABLE auth.users ();
CREATE SEQUENCE ticket_1;
CREATE SEQUENCE order_ids;
)";

std::string join_lines(const std::vector<std::string>& lines, const std::string& ending = "\n") {
  return fmt::format("{}{}", fmt::join(lines, ending), ending);
}

std::string encode_ascii_as_utf16(const std::string& text) {
  std::string encoded = "\xFF\xFE";
  for (const char letter : text) encoded += {letter, '\0'};
  return encoded;
}

}  // namespace

TEST_CASE("a configuration means the same however it was saved") {
  const Fleet fleet({.schema = kSavedSchema, .config = join_lines(kSavedLines)});
  fleet["main"].admin().run(
      fmt::format("ALTER DATABASE {} SET timezone = 'Asia/Tokyo';"
                  "CREATE PUBLICATION warehouse FOR ALL TABLES",
                  fleet["main"].name()));
  fleet.ok({"install"});
  const auto path = fleet.directory() / "pgreshard.yaml";
  const std::string clean = read_file(path);
  const std::string expected = fleet.ok({"check"}).out;

  const auto replace_endings = [&](const std::string& ending) {
    return boost::replace_all_copy(clean, "\n", ending);
  };
  for (const std::string& text : {
           "\xEF\xBB\xBF" + replace_endings(" \t\r\n"),
           encode_ascii_as_utf16(replace_endings("\r\n")),
           "---\r" + replace_endings("  # a" + kNonBreakingSpace + "comment\r\r") + "...",
       }) {
    INFO(text);
    write_file(path, text);
    CHECK(fleet.ok({"check"}).out == expected);
  }
}

TEST_CASE("a non-breaking space is named with its line, wherever it is") {
  const auto directory = create_temp_directory();
  for (std::size_t index = 0; index < kSavedLines.size(); ++index) {
    const std::string& line = kSavedLines[index];
    for (std::size_t column = 0; column <= line.size(); ++column) {
      if (column < line.size() && line[column] != ' ') continue;
      std::vector<std::string> lines = kSavedLines;
      lines[index].replace(column, 1, kNonBreakingSpace);
      write_file(directory / "pgreshard.yaml", "shards: {main: {url: dbname=unused}}  #" +
                                                   kNonBreakingSpace + "\n" + join_lines(lines));
      const Outcome outcome =
          Process({.command = {get_binary_path(), "check"}, .directory = directory}).wait();
      INFO(lines[index] << "\n" << outcome);
      CHECK(outcome.code == 2);
      CHECK(outcome.output_contains("U+00A0"));
      CHECK(outcome.output_contains(fmt::format("pgreshard.yaml:{}:", index + 2)));
    }
  }
}

TEST_CASE("an escaped non-breaking space is text, also in published rules and plans") {
  const Fleet fleet({.schema = R"(
      CREATE TABLE notes (tenant_id text PRIMARY KEY);
      INSERT INTO notes VALUES (U&'a\00A0b');
      CREATE TABLE U&"old\00A0notes" ())",
                     .config = R"(
tenant: {column: tenant_id}
tables: {"\"old\u00A0notes\"": local})"});
  fleet.ok({"install"});
  fleet.ok({"plan", "--drain", "main", "--output", "plan.yaml"});
  fleet.ok({"apply", "plan.yaml"});
  CHECK(fleet["s1"].value("SELECT tenant_id FROM notes") == "a" + kNonBreakingSpace + "b");
}

}  // namespace pgreshard::test
