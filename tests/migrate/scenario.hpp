#pragma once

#include "tests/support/harness.hpp"

namespace pgreshard::test {

/// The arguments of `pgreshard migrate --json` for `command`.
inline Arguments build_migrate_arguments(const Arguments& command, const Arguments& options = {}) {
  Arguments arguments{"migrate", "--json"};
  arguments.append_range(options);
  arguments.emplace_back("--");
  arguments.append_range(command);
  return arguments;
}

/// The same for psql, which runs `sql` in one transaction.
inline Arguments build_sql_migration(const std::string& sql) {
  return build_migrate_arguments({"psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-c", sql});
}

/// The same for a shell script.
inline Arguments build_shell_migration(const std::string& script) {
  return build_migrate_arguments({"sh", "-ec", script});
}

/// The status of each target in the output of `migrate --json`, as "main=done s1=failed".
inline std::string format_target_statuses(const Outcome& outcome) {
  std::vector<std::string> statuses;
  const nlohmann::json report = outcome.json();
  for (const auto& target : report.at("shards")) {
    statuses.push_back(fmt::format("{}={}", target.at("shard").get<std::string>(),
                                   target.at("status").get<std::string>()));
  }
  return fmt::to_string(fmt::join(statuses, " "));
}

/// The ledger, with a table that only a join gives an owner.
inline FleetPlan make_migration_plan() {
  return {
      .schema = make_ledger_schema() +
                "CREATE TABLE memos (entry_id bigint PRIMARY KEY REFERENCES entries, score int);"
                "INSERT INTO memos SELECT id, 1 FROM entries;",
      .config = "tenant: {column: tenant_id}\ntables: {memos: {via: entries}}\n"};
}

inline const std::string memos_of_tenant_1 =
    "entry_id IN (SELECT id FROM entries WHERE tenant_id = 1)";

/// Its values differ between a copy and its owner, and running it twice shows in `score`.
inline const std::string backfill_migration = R"(
  ALTER TABLE entries ADD public_id uuid;
  UPDATE entries SET public_id = gen_random_uuid();
  ALTER TABLE entries ALTER public_id SET NOT NULL, ALTER public_id SET DEFAULT gen_random_uuid();
  UPDATE memos SET score = score + 1;
  CREATE TABLE tags (id bigserial PRIMARY KEY, tenant_id bigint NOT NULL, name text);
  CREATE INDEX ON tags (tenant_id))";

}  // namespace pgreshard::test
