#pragma once

#include <string>

#include "tests/support/harness.hpp"

namespace pgreshard::test {

inline const std::string kShopRules =
    "tenant: {column: tenant_id}\ntables: {prices: reference, jobs: local}\n";

/// Tenants 1 and 2 have orders, and events in the partitions events_0 and events_1.
inline FleetPlan make_shop_plan() {
  return {.schema = R"(
    CREATE TYPE state AS ENUM ('new', 'paid');
    CREATE TABLE prices (id int PRIMARY KEY, cents int);
    CREATE TABLE jobs (id int PRIMARY KEY);
    CREATE TABLE orders (id bigserial PRIMARY KEY, tenant_id int NOT NULL, state state, total int);
    CREATE TABLE events (tenant_id int NOT NULL, id int, hour int, size int,
                         PRIMARY KEY (tenant_id, id, hour)) PARTITION BY RANGE (hour);
    CREATE TABLE events_0 PARTITION OF events FOR VALUES FROM (0) TO (1);
    CREATE TABLE events_1 PARTITION OF events FOR VALUES FROM (1) TO (2);
    CREATE INDEX ON orders (tenant_id);
    INSERT INTO prices VALUES (1, 100);
    INSERT INTO orders (tenant_id, state, total) SELECT n % 2 + 1, 'new', n FROM generate_series(1, 20) n;
    INSERT INTO events SELECT n % 2 + 1, n, n / 20, n FROM generate_series(0, 39) n)",
          .config = kShopRules};
}

inline void run_on_both_shards(const Fleet& fleet, const std::string& sql) {
  fleet["main"].run(sql);
  fleet["s1"].run(sql);
}

}  // namespace pgreshard::test
