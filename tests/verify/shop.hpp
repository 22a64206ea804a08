#pragma once

#include "tests/support/harness.hpp"

// What the tests of `verify` share: a small shop with the tenants 1 to 3.
namespace pgreshard::test {

inline constexpr const char* shop_schema = R"(
  CREATE TABLE countries (code text PRIMARY KEY, name text NOT NULL);
  CREATE TABLE users (id serial PRIMARY KEY, tenant_id int NOT NULL, email text NOT NULL UNIQUE,
                      country text REFERENCES countries);
  CREATE TABLE orders (id bigserial PRIMARY KEY, tenant_id int NOT NULL,
                       user_id int NOT NULL REFERENCES users, total numeric NOT NULL,
                       first text, second text);
  CREATE TABLE notes (id bigserial PRIMARY KEY, order_id bigint NOT NULL REFERENCES orders, body text);
  CREATE TABLE coupons (tenant_id int, code text, PRIMARY KEY (tenant_id, code));
  CREATE TABLE visits (tenant_id int, page text);
  ALTER TABLE visits REPLICA IDENTITY FULL;
  CREATE INDEX ON notes (order_id);
  INSERT INTO countries VALUES ('fr', 'France'), ('jp', 'Japan');
  INSERT INTO users (tenant_id, email, country)
  SELECT t, t || '@example.com', 'fr' FROM generate_series(1, 3) t;
  -- Tenant 1 has the orders 1 to 10.
  INSERT INTO orders (tenant_id, user_id, total, first, second)
  SELECT t, t, n, 'ab', 'c' FROM generate_series(1, 3) t, generate_series(1, 10) n ORDER BY t, n;
  INSERT INTO notes (order_id, body) SELECT id, 'secret ' || id FROM orders ORDER BY id;
  INSERT INTO visits VALUES (1, 'home'), (1, 'home'), (2, 'home');
)";

inline constexpr const char* shop_config = R"(
tenant: {column: tenant_id}
tables:
  countries: reference
  notes: {via: orders}
accept: {unique_per_shard: all}
)";

/// Writes past the fence and the foreign keys, as a careless administrator can.
inline void tamper(const Database& database, const std::string& sql) {
  database.admin().run("SET session_replication_role = replica;" + sql);
}

struct Shop : InstalledFleet {
  explicit Shop(const std::vector<ShardPlan>& shards = {{"main"}, {"s1"}})
      : InstalledFleet({.schema = shop_schema, .config = shop_config, .shards = shards}) {}

  void move_until(const std::string& stage) const {
    ok({"move", "1", "--to", "s1", "--until", stage});
  }

  /// The report of a `verify` that must end with `code`.
  [[nodiscard]] nlohmann::json verify(int code, Arguments arguments = {}) const {
    arguments.insert(arguments.begin(), {"verify", "--json"});
    return expect(code, arguments).json();
  }

  /// Requires that the audit of the fleet fails in this check alone, and returns their text.
  [[nodiscard]] std::string require_audit_errors(const std::string& check) const {
    const nlohmann::json report = verify(1);
    std::string text;
    for (const auto& problem : report.at("problems")) {
      if (problem.at("severity") == "error") {
        CHECK(problem.at("check") == check);
        text += fmt::format("{}: {}\n", problem.at("object").get<std::string>(),
                            problem.at("cause").get<std::string>());
      }
    }
    return text;
  }

  void migrate(const std::string& sql) const {
    (*this)["main"].run(sql);
    (*this)["s1"].run(sql);
  }
};

}  // namespace pgreshard::test
