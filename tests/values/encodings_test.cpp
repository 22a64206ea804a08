#include "tests/support/harness.hpp"

namespace pgreshard::test {
namespace {

Fleet make_fleet_with_encodings(const std::string& source, const std::string& destination) {
  const auto options = [](const std::string& name) {
    return fmt::format("ENCODING '{}' LOCALE 'C'", name);
  };
  return Fleet({.schema = "CREATE TABLE words (tenant_id int NOT NULL, id int, word text, tags "
                          "text[], details jsonb, PRIMARY KEY (tenant_id, id, word))",
                .config = "tenant: {column: tenant_id}\naccept: {differences: [locale]}\n",
                .shards = {{"main", options(source)}, {"s1", options(destination)}}});
}

// `word` is SQL.
void add_word(const Fleet& fleet, int id, const std::string& word) {
  fleet["main"].run(
      fmt::format("INSERT INTO words VALUES (1, {0}, {1}, ARRAY[{1}], jsonb_build_object('cafes', "
                  "1, 'caffe', {1}))",
                  id, word));
}

std::vector<std::string> get_word_bytes(const Database& database, const std::string& encoding) {
  return database.admin().column(fmt::format(
      "SELECT convert_to(word || tags[1] || (details ->> 'caffe'), '{}') FROM words ORDER BY id",
      encoding));
}

}  // namespace

TEST_CASE("text arrives unchanged whatever the encodings", "[B3]") {
  const auto [source, destination] = GENERATE(table<std::string, std::string>(
      {{"LATIN1", "UTF8"}, {"UTF8", "LATIN1"}, {"LATIN1", "LATIN1"}, {"SQL_ASCII", "SQL_ASCII"}}));
  INFO(source << " to " << destination);
  const Fleet fleet = make_fleet_with_encodings(source, destination);
  const bool raw = source == "SQL_ASCII";
  const std::string word = raw ? "'caf' || chr(233)" : "'café'";
  add_word(fleet, 1, word);
  fleet.ok({"install"});
  fleet.ok({"move", "1", "--to", "s1", "--until", "replay"});
  add_word(fleet, 2, word);
  fleet.ok({"verify", "1"});

  fleet["s1"].admin().run(
      "SET session_replication_role = replica; UPDATE words SET tags = NULL WHERE id = 1");
  CHECK(fleet.expect(1, {"verify", "1", "--json"}).output_contains("tags"));
  fleet.ok({"verify", "1", "--repair"});
  fleet.ok({"move", "1", "--to", "s1"});
  fleet.ok({"verify"});
  const std::string encoding = raw ? "SQL_ASCII" : "UTF8";
  require_same(get_word_bytes(fleet["main"], encoding), get_word_bytes(fleet["s1"], encoding));
}

TEST_CASE("text that the destination cannot hold is an error that names the row", "[B3]") {
  const Fleet fleet = make_fleet_with_encodings("UTF8", "LATIN1");
  add_word(fleet, 1, "'café'");
  fleet.ok({"install"});
  if (GENERATE(false, true)) fleet.ok({"move", "1", "--to", "s1", "--until", "replay"});
  fleet["main"].run("INSERT INTO words VALUES (1, 4711, 'tea', '{茶}')");

  const Outcome refusal = fleet.expect_problem(1, "encoding", {"move", "1", "--to", "s1"});
  CHECK(refusal.output_contains("words"));
  CHECK(refusal.output_contains("4711"));
  CHECK(fleet.json({"route", "1"}).at("write") == "main");
}

TEST_CASE("names beyond ASCII move, unless nothing says what their bytes mean", "[B3][A11]") {
  const auto [encoding, letter] = GENERATE(table<std::string, std::string>(
      {{"LATIN1", "chr(233)"}, {"SQL_ASCII", "chr(195) || chr(169)"}, {"SQL_ASCII", "chr(233)"}}));
  CAPTURE(encoding, letter);
  const Fleet fleet = make_fleet_with_encodings(encoding, encoding);
  add_word(fleet, 1, "'tea'");
  fleet["main"].run(fmt::format(R"(DO $$ BEGIN
      EXECUTE format('ALTER TABLE words RENAME id TO %I', 'cl' || {0});
      EXECUTE format('CREATE TABLE %I (LIKE words INCLUDING ALL)', 'caf' || {0});
    END $$)",
                                letter));
  if (encoding == "SQL_ASCII" && letter == "chr(233)") {
    fleet.expect_problem(1, "names", {"install"});
    return;
  }
  fleet.ok({"install"});
  fleet.ok({"move", "1", "--to", "s1", "--until", "replay"});
  add_word(fleet, 2, "'milk'");
  CHECK_FALSE(fleet.ok({"move", "1", "--to", "s1"}).has_event("repair"));
  require_same_rows(fleet["main"], fleet["s1"], {"words"});
  fleet.ok({"verify"});
}

}  // namespace pgreshard::test
