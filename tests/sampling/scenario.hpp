#pragma once

#include <set>

#include "tests/support/harness.hpp"

// What the tests of `check --sample-writes` share.
namespace pgreshard::test {

/// Accounts 1 to 4. Project N, its task N, its comment N and its file N belong to account N. No
/// primary key holds the tenant.
inline constexpr const char* tracker_schema = R"(
CREATE TABLE accounts (id bigint PRIMARY KEY);
CREATE TABLE users (id bigint PRIMARY KEY, name text);
CREATE TABLE icons (id bigint PRIMARY KEY, digest text);
CREATE TABLE jobs (id bigserial PRIMARY KEY);
CREATE TABLE memberships (
    id bigserial PRIMARY KEY, account_id bigint NOT NULL REFERENCES accounts, note text,
    user_id bigint REFERENCES users ON DELETE CASCADE ON UPDATE CASCADE);
CREATE TABLE projects (
    id bigserial PRIMARY KEY, account_id bigint NOT NULL REFERENCES accounts, name text,
    lead_id bigint REFERENCES users ON DELETE SET NULL);
CREATE TABLE tasks (
    id bigserial PRIMARY KEY, title text,
    project_id bigint NOT NULL REFERENCES projects ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED);
CREATE TABLE comments (id bigserial PRIMARY KEY, subject_type text, subject_id bigint);
CREATE TABLE files (id bigserial PRIMARY KEY);
CREATE TABLE attachments (
    id bigserial PRIMARY KEY, account_id bigint NOT NULL, file_id bigint REFERENCES files);
CREATE INDEX ON tasks (project_id);
CREATE INDEX ON attachments (file_id);

INSERT INTO accounts SELECT generate_series(1, 4);
INSERT INTO users SELECT generate_series(1, 4);
INSERT INTO icons VALUES (1, 'a');
INSERT INTO memberships (account_id, user_id) SELECT a.id, u.id FROM accounts a, users u;
INSERT INTO projects (account_id, lead_id) SELECT generate_series(1, 4), 1;
INSERT INTO tasks (project_id) SELECT generate_series(1, 4);
INSERT INTO comments (subject_type, subject_id) SELECT 'Task', generate_series(1, 4);
INSERT INTO files SELECT FROM generate_series(1, 4);
INSERT INTO attachments (account_id, file_id) SELECT n, n FROM generate_series(1, 4) n;
SET CONSTRAINTS ALL IMMEDIATE;
)";

/// `more_config` continues the mapping `tables`.
inline FleetPlan make_tracker_plan(const std::string& more_schema = "",
                                   const std::string& more_config = "") {
  return {.schema = tracker_schema + more_schema, .config = R"(
tenant: {table: accounts, column: account_id}
accept: {unique_per_shard: all}
tables:
  users: reference
  icons: {local: copy_referenced}
  jobs: local
  tasks: {via: projects}
  files: {via: attachments}
  comments: {via: {table: tasks, join: {subject_id: id}, where: "subject_type = 'Task'"}}
)" + more_config};
}

/// Returns the process frozen, with its slot and first snapshot. Its duration starts at `thaw`.
inline Process start_sample(const Fleet& fleet, const std::string& duration = "1ms") {
  return fleet.freeze_at("sample-started", {"check", "--sample-writes", duration, "--json"});
}

inline Outcome finish_sample(Process& process) {
  process.thaw();
  Outcome outcome = process.wait();
  UNSCOPED_INFO(outcome);
  return outcome;
}

/// Samples `transactions`, which the application commits one after the other.
inline Outcome sample_transactions(const Fleet& fleet,
                                   const std::vector<std::string>& transactions) {
  Process process = start_sample(fleet);
  Client application = fleet[fleet.home()].app();
  for (const std::string& transaction : transactions) application.run(transaction);
  return finish_sample(process);
}

using Lines = std::set<std::string>;

/// "CODE TABLE,TABLE COUNT" for each finding, and "CODE OBJECT" for the sample's other problems.
inline Lines list_sample_findings(const Outcome& outcome) {
  const nlohmann::json result = outcome.json();
  Lines lines;
  Lines finding_codes;
  for (const auto& finding : result.at("sample").at("findings")) {
    const std::string code = finding.at("code");
    finding_codes.insert(code);
    lines.insert(fmt::format("{} {} {}", code,
                             fmt::join(finding.at("tables").get<std::vector<std::string>>(), ","),
                             finding.at("transactions").get<int>()));
  }
  for (const auto& problem : result.at("problems")) {
    const std::string code = problem.at("code");
    if (problem.at("check") == "sample" && !finding_codes.contains(code)) {
      lines.insert(code + " " + problem.at("object").get<std::string>());
    }
  }
  return lines;
}

inline nlohmann::json get_sample_field(const Outcome& outcome, const std::string& name) {
  return outcome.json().at("sample").at(name);
}

}  // namespace pgreshard::test
