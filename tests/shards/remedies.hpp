#pragma once

#include "tests/support/files.hpp"
#include "tests/support/harness.hpp"

namespace pgreshard::test {

/// Runs `sql` through psql as the superuser, as if it were pasted. `:secret` is "it's".
inline void paste_into_psql(const Database& database, const std::string& sql) {
  const auto script = create_temp_directory() / "pasted.sql";
  write_file(script, sql + "\n");
  run_checked({.command = {get_postgres_program("psql"), "--no-psqlrc", "--set=ON_ERROR_STOP=1",
                           "--set=secret='it''s'", "--file", script, database.url(admin_role)}});
}

/// Pastes the SQL of each error in the output of `check --json`, in the printed order. The
/// remedy for `privileges` is a command.
inline void paste_remedies(const Fleet& fleet, const Outcome& check) {
  constexpr std::string_view marker = " run on ";
  const nlohmann::json problems = check.json().at("problems");
  for (const auto& problem : problems) {
    if (problem["severity"] != "error" || problem["check"] == "privileges") continue;
    const std::string remedy = problem["remedy"];
    INFO(problem);
    if (problem["check"] == "rights") {
      paste_into_psql(fleet[problem["object"]], remedy);
      continue;
    }
    REQUIRE(remedy.contains(marker));
    const std::string rest = remedy.substr(remedy.find(marker) + marker.size());
    paste_into_psql(fleet[rest.substr(0, rest.find(':'))], rest.substr(rest.find(':') + 1));
  }
}

/// Requires exactly these error codes from `check`, and pastes their remedies.
inline void require_and_paste(const Fleet& fleet, const std::set<std::string>& error_codes) {
  const Outcome check = fleet.expect(1, {"check", "--json"});
  INFO(check);
  REQUIRE(check.get_error_codes() == error_codes);
  paste_remedies(fleet, check);
}

}  // namespace pgreshard::test
