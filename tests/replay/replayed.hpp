#pragma once

#include "tests/support/harness.hpp"

namespace pgreshard::test {

inline constexpr const char* replay_config =
    "tenant: {column: tenant_id}\naccept: {unique_per_shard: all}\nmove: {chunk_size: 64kB}\n";

/// Tenant 1 on its way to s1. The tests stop before `verify`, and allow no repair, so that what
/// they compare is the work of replay alone.
struct Replayed : InstalledFleet {
  explicit Replayed(const FleetPlan& plan) : InstalledFleet(plan) {}
  explicit Replayed(const std::string& schema, const std::string& more_config = "")
      : Replayed(FleetPlan{.schema = schema, .config = replay_config + more_config}) {}

  static Arguments until(const std::string& stage) {
    return {"move", "1", "--to", "s1", "--until", stage};
  }

  void catch_up() const { CHECK_FALSE(ok(until("replay")).has_event("repair")); }

  void write(const std::string& sql) const { (*this)["main"].app().run(sql); }

  /// The destination has the tenant's rows, and no others.
  void require_copy(const std::string& table, const std::string& where = "tenant_id = 1") const {
    require_same(read_table_contents((*this)["main"], table, where),
                 read_table_contents((*this)["s1"], table));
  }

  /// Writes, replays in one batch, and compares.
  void replay(const std::string& sql, const std::string& table) const {
    INFO(sql);
    write(sql);
    catch_up();
    require_copy(table);
  }
};

/// Text that does not compress, and so is stored out of line.
inline std::string make_toasted_value(int seed) {
  return fmt::format("(SELECT string_agg(md5((g * {})::text), '') FROM generate_series(1, 400) g)",
                     seed);
}

inline constexpr const char* items_schema =
    "CREATE TABLE items (id int PRIMARY KEY, tenant_id int NOT NULL, code text UNIQUE, "
    "  n int NOT NULL DEFAULT 0, body text);"
    "CREATE INDEX ON items (tenant_id);"
    "INSERT INTO items SELECT g, 1 + g % 2, 'c' || g FROM generate_series(1, 6000) g;";

}  // namespace pgreshard::test
