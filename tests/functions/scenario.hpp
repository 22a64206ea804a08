#pragma once

#include "tests/support/harness.hpp"

namespace pgreshard::test {

/// Tenants 1 and 2 have one store and one visit each, with their own id. It has no function yet.
struct StoreFleet : Fleet {
  StoreFleet()
      : Fleet({.schema = R"(
          CREATE TABLE stores (id serial PRIMARY KEY, tenant_id int NOT NULL, lat float8, lon float8,
                               kind regclass DEFAULT 'stores');
          CREATE TABLE visits (id serial PRIMARY KEY, store_id int NOT NULL REFERENCES stores, minutes int);
          INSERT INTO stores VALUES (1, 1, 1, 1), (2, 2, 2, 2);
          INSERT INTO visits VALUES (1, 1, 0), (2, 2, 0))",
               .config = "tenant: {column: tenant_id}\ntables: {visits: {via: stores}}\n"
                         "accept: {differences: [setting.search_path, grant.PUBLIC, index.*]}"}) {}

  /// Indexes `stores` on a function that names another in `schema` without qualifying it. The body
  /// is replaced afterwards, because from 17 on CREATE INDEX would not resolve the name.
  void add_function_index(const std::string& shard, const std::string& schema = "public") const {
    (*this)[shard].run(fmt::format(R"(
        CREATE FUNCTION {0}.negate(n int) RETURNS int LANGUAGE sql IMMUTABLE RETURN -n;
        CREATE FUNCTION {0}.sort_key(n int) RETURNS int LANGUAGE sql IMMUTABLE AS 'SELECT -n';
        CREATE INDEX ON stores ({0}.sort_key(id));
        SET search_path = {0};
        CREATE OR REPLACE FUNCTION sort_key(n int) RETURNS int LANGUAGE sql IMMUTABLE
        AS 'SELECT negate(n)')",
                                   schema));
  }

  /// After tenant 1 has moved: home refuses its write, and accepts that of tenant 2.
  void check_fence() const {
    // Each has a new backend, which has not yet loaded the index.
    CHECK((*this)["main"].app().sqlstate("UPDATE visits SET minutes = 1 WHERE id = 2") == "");
    CHECK((*this)["main"].app().sqlstate("UPDATE visits SET minutes = 1 WHERE id = 1") == "RS001");
  }
};

}  // namespace pgreshard::test
