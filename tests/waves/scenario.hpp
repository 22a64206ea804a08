#pragma once

#include "tests/support/harness.hpp"

// What the tests of plans share: the ledger's tenants, all on main, and a plan.yaml to write.
namespace pgreshard::test {

struct PlannedFleet : InstalledFleet {
  explicit PlannedFleet(const FleetPlan& plan) : InstalledFleet(plan) {}
  PlannedFleet(int tenants, const std::string& config,
               const std::vector<ShardPlan>& shards = {{"main"}, {"s1"}})
      : PlannedFleet(FleetPlan{make_ledger_schema(tenants, 100),
                               "tenant: {column: tenant_id}\n" + config, shards}) {}

  /// `moves` is YAML, such as "{from: main, to: s1, tenants: [1]}".
  void write_plan(const std::string& moves) const {
    write_file(directory() / "plan.yaml", "version: 1\nmoves: [" + moves + "]\n");
  }

  [[nodiscard]] std::string owner(int tenant) const {
    return (*this)["main"].value(
        fmt::format("SELECT write_shard FROM pgreshard.route('{}')", tenant));
  }

  /// Those whose rows the shard has, as "1,2".
  [[nodiscard]] std::string list_tenants_on(const std::string& shard,
                                            const std::string& table = "entries") const {
    return (*this)[shard].value(
        "SELECT coalesce(string_agg(DISTINCT tenant_id::text, ','), '') FROM " + table);
  }

  void wait_for_reason(const std::string& reason) const {
    INFO(reason);
    REQUIRE(wait_until([&] {
      return (*this)["main"].count("pgreshard.moves", "progress->>'waiting' ~ " + literal(reason)) >
                 0 &&
             run({"status"}).output_contains(reason);
    }));
  }
};

inline const Arguments apply_plan_file{"apply", "plan.yaml"};

inline void require_success(Process& process) {
  const Outcome outcome = process.wait();
  INFO(outcome);
  REQUIRE(outcome.code == 0);
}

}  // namespace pgreshard::test
