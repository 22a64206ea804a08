#pragma once

#include "tests/query/shop.hpp"

namespace pgreshard::test {

/// The rules of tests/rules/saas.sql that the tests vary.
struct SaasRules {
  std::string users = "reference";
  std::string roles = "{column: account_id, nulls: reference}";
  std::string more_tables;  // entries of `tables`, each followed by a comma
  std::string accept = "unique_per_shard: [all]";

  [[nodiscard]] std::string format_config() const {
    return fmt::format(
        "tenant: {{table: accounts, column: account_id}}\n"
        "tables: {{{} plans: reference, users: {}, roles: {}, permissions: {{via: roles}}}}\n"
        "accept: {{{}}}\n",
        more_tables, users, roles, accept);
  }
};

inline FleetPlan make_saas_plan(const SaasRules& rules = {}, const std::string& more_schema = "") {
  return {.schema = read_file(get_source_path("tests/rules/saas.sql")) + more_schema,
          .config = rules.format_config()};
}

/// The SQLSTATE of `sql` as the application, in a transaction that is rolled back.
inline std::string try_write(const Database& shard, const std::string& sql) {
  return shard.app().sqlstate("BEGIN; " + sql + "; ROLLBACK");
}

/// The rows of `pgreshard query`, without the heading.
inline std::string run_fleet_query(const Fleet& fleet, const std::string& sql) {
  const Arguments query{"query", "--csv", sql};
  Outcome outcome = fleet.run(query);
  if (outcome.has_problem("postgres_fdw.privilege")) {
    allow_views(fleet, sql);
    outcome = fleet.ok(query);
  }
  const std::string& csv = outcome.out;
  return csv.substr(csv.find('\n') + 1);
}

}  // namespace pgreshard::test
