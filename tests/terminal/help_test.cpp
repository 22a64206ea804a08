#include <regex>
#include <set>
#include <sstream>

#include "tests/support/harness.hpp"

namespace pgreshard::test {
namespace {

Outcome run_in_bash(const std::string& script) {
  return run_checked({.command = {"bash", "-c", "set -o pipefail; " + script, get_binary_path()}});
}

std::string completed(const std::string& words) {
  return run_in_bash(fmt::format(R"(source <("$0" completions bash)
                                COMP_WORDS=(pgreshard {}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
                                _pgreshard; echo "${{COMPREPLY[@]}}")",
                                 words))
      .out;
}

// What the pattern's group captures.
std::set<std::string> matches(const std::string& text, const char* pattern) {
  const std::regex expected(pattern);
  return {std::sregex_token_iterator(text.begin(), text.end(), expected, 1), {}};
}

}  // namespace

TEST_CASE("every command has an example, and a place in the man page") {
  const Outcome page = run_in_bash(R"("$0" manual | groff -man -ww -Tascii -P-cbou)");
  CHECK(page.err == "");
  std::istringstream names(completed("''"));
  int count = 0;
  for (std::string name; names >> name; ++count) {
    const std::string help = run_checked({.command = {get_binary_path(), name, "--help"}}).out;
    CHECK_THAT(help.substr(help.find("Example:")), Catch::Contains("pgreshard " + name));
    CHECK(page.output_contains("\n   " + name + "\n"));
  }
  CHECK(count > 15);
  CHECK(page.output_contains("--accept-loss"));
}

TEST_CASE("the list of commands has each command and option that exists, and no other") {
  std::istringstream page(read_file(get_source_path("docs/commands.md")));
  std::set<std::string> listed;
  for (std::string row; std::getline(page, row);) {
    if (row.starts_with("| `pgreshard ")) {
      const std::string name = *matches(row, "pgreshard ([-a-z]+)").begin();
      listed.insert(name);
      const std::set<std::string> options = matches(completed(name + " --"), "(\\S+)");
      CHECK(matches(row + " --help --config --json --log-json", "(--[a-z][-a-z]*)") == options);
    }
  }
  CHECK(listed == matches(completed("''"), "(\\S+)"));
}

TEST_CASE("bash completes commands and their own options") {
  CHECK(completed("rollb") == "rollback\n");
  CHECK(completed("move 42 --unt") == "--until\n");
  CHECK(completed("-c other.yaml status --wa") == "--watch\n");
  CHECK(completed("status --unt") == "\n");
}

TEST_CASE("a mistyped command gets the nearest name, and none gets the list") {
  const Outcome mistyped = Process({.command = {get_binary_path(), "stauts"}}).wait();
  CHECK(mistyped.code == 2);
  CHECK(mistyped.output_contains("the nearest is status"));
  const Outcome bare = Process({.command = {get_binary_path()}}).wait();
  CHECK(bare.code == 2);
  CHECK(bare.output_contains("rollback"));
}

}  // namespace pgreshard::test
