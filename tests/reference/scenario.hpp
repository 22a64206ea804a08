#pragma once

#include "tests/support/harness.hpp"

namespace pgreshard::test {

// Tenant N has the users N and N + 1 as members. Users 5 and 6 are nobody's.
inline const std::string membership_schema = R"(
CREATE TABLE users (id bigint PRIMARY KEY, email text NOT NULL UNIQUE, password text NOT NULL);
CREATE TABLE memberships (id bigserial PRIMARY KEY, tenant_id bigint NOT NULL,
                          user_id bigint NOT NULL REFERENCES users ON DELETE CASCADE ON UPDATE CASCADE);
CREATE INDEX ON memberships (tenant_id);
INSERT INTO users SELECT n, 'user' || n, 'old' FROM generate_series(1, 6) n;
INSERT INTO memberships (tenant_id, user_id) SELECT t, t + d FROM generate_series(1, 3) t, generate_series(0, 1) d;
)";

// An installed fleet of three shards, in which `users` is a reference table.
struct MembershipFleet : InstalledFleet {
  explicit MembershipFleet(const std::string& more_schema = "", const std::string& more_rules = "",
                           const std::string& more_config = "",
                           std::vector<ShardPlan> shards = {{"main"}, {"s1"}, {"s2"}})
      : InstalledFleet(
            {membership_schema + more_schema,
             fmt::format("tenant: {{column: tenant_id}}\ntables: {{users: reference, {}}}\n{}",
                         more_rules, more_config),
             std::move(shards)}) {}

  /// Returns once it streams to s1.
  [[nodiscard]] Process start_streaming() const {
    Process worker = start_worker();
    wait_for_stream("s1");
    return worker;
  }

  /// Waits as an application would, for all that home has committed.
  void wait_for_stream(const std::string& shard) const {
    const std::string position = (*this)["main"].value("SELECT pg_current_wal_lsn()");
    REQUIRE(
        (*this)[shard].app().value(fmt::format("SELECT pgreshard.wait_for_reference('{}', '{} s')",
                                               position, default_timeout.count())) == "t");
  }

  void write_on_home(const std::string& sql) const {
    (*this)["main"].app().run(sql);
    wait_for_stream("s1");
    wait_for_stream("s2");
  }

  [[nodiscard]] std::string list_members(const std::string& shard, int tenant) const {
    return (*this)[shard].value(
        fmt::format("SELECT coalesce(string_agg(user_id::text, ',' ORDER BY user_id), '') FROM "
                    "memberships WHERE tenant_id = {}",
                    tenant));
  }

  void wait_for_problem(const std::string& code) const {
    REQUIRE(wait_until(
        [&] { return run({"status", "--check", "--json"}).get_error_codes().contains(code); }));
  }
};

}  // namespace pgreshard::test
