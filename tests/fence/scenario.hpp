#pragma once

#include "tests/move/scenario.hpp"

// What the tests of the fence share: tables of every kind, with tenants 1 and 2.
namespace pgreshard::test {

inline constexpr const char* shop_schema = R"(
CREATE TABLE orders (id int PRIMARY KEY, tenant_id int, total int);
CREATE INDEX ON orders (tenant_id);
CREATE TABLE notes (id int PRIMARY KEY, order_id int REFERENCES orders ON DELETE CASCADE, body text);
CREATE INDEX ON notes (order_id);
CREATE TABLE likes (id int PRIMARY KEY, note_id int REFERENCES notes ON DELETE CASCADE);
CREATE INDEX ON likes (note_id);
CREATE TABLE events (id int PRIMARY KEY, tenant_id int NOT NULL) PARTITION BY RANGE (id);
CREATE TABLE early_events PARTITION OF events FOR VALUES FROM (0) TO (100);
CREATE TABLE late_events PARTITION OF events FOR VALUES FROM (100) TO (200);
CREATE TABLE countries (code text PRIMARY KEY);
INSERT INTO orders VALUES (1, 1, 0), (2, 2, 0);
INSERT INTO notes VALUES (1, 1), (2, 2);
INSERT INTO likes VALUES (1, 1), (2, 2);
INSERT INTO events VALUES (1, 1), (2, 2);
INSERT INTO countries VALUES ('se');
)";

struct Shop : InstalledFleet {
  explicit Shop(const std::string& move_keys = "")
      : InstalledFleet(
            {.schema = shop_schema,
             .config = "tenant: {column: tenant_id}\naccept: {unique_per_shard: all}\n"
                       "tables: {notes: {via: orders}, likes: {via: notes}, countries: reference}\n"
                       "move: {" +
                       move_keys + "}"}) {}

  /// The SQLSTATE that the application gets for `sql`, which is rolled back.
  [[nodiscard]] std::string attempt(const std::string& shard, const std::string& sql) const {
    return (*this)[shard].app().sqlstate("BEGIN;" + sql + ";ROLLBACK");
  }
};

/// Returns once a running command has named `blocker` as what it is waiting for.
inline void require_blocked_by(const Fleet& fleet, Process& command, const std::string& blocker) {
  const bool named = wait_until([&] {
    return !command.running() || command.err().contains(blocker) ||
           fleet.start({"status", "--json"}).wait().output_contains(blocker);
  });
  INFO(command.err());
  REQUIRE(named);
  REQUIRE(command.running());
}

inline std::string get_pid(Client& client) {
  return fmt::format("pid {} ", client.value("SELECT pg_backend_pid()"));
}

}  // namespace pgreshard::test
