#include <rapidcheck.h>
#include <rapidcheck/catch.h>

#include <catch2/catch.hpp>
#include <numeric>

#include "core/util/errors.hpp"
#include "operations/rebalance/fleet_placement.hpp"

namespace pgreshard {
namespace {

int drawn(int least, int most) {
  return *rc::gen::resize(100, rc::gen::inRange(least, most + 1));
}

PlacementTask make_empty_task(const std::string& rule, const std::vector<double>& weights) {
  PlacementTask task{{.rule = rule}};
  for (const double weight : weights) {
    task.shards.push_back({"s" + std::to_string(task.shards.size()), weight});
  }
  task.numeric_tenants = true;
  return task;
}

void add_parcels(PlacementTask& task, int count, double bytes, std::size_t shard = 0) {
  for (int i = 0; i < count; ++i) {
    task.tenant_groups.push_back({{{std::to_string(task.tenant_groups.size())}}, bytes, 0, shard});
  }
}

// Two to six shards, and tenants of 1 to `largest` bytes that start anywhere.
PlacementTask generate_task(const std::string& rule, int tenants, int largest) {
  std::vector<double> weights(static_cast<std::size_t>(drawn(2, 6)));
  std::ranges::generate(weights, [] { return drawn(1, 3); });
  PlacementTask task = make_empty_task(rule, weights);
  const int last_used = drawn(0, static_cast<int>(weights.size()) - 1);
  for (int i = 0; i < tenants; ++i) {
    add_parcels(task, 1, drawn(1, largest), static_cast<std::size_t>(drawn(0, last_used)));
  }
  return task;
}

// Applies the rule, and returns how many bytes moved.
double settle(PlacementTask& task) {
  const Assignment assignment = assign_shards(task);
  double moved = 0;
  for (std::size_t i = 0; i < task.tenant_groups.size(); ++i) {
    moved += task.tenant_groups[i].shard == assignment.at(i) ? 0 : task.tenant_groups[i].bytes;
    task.tenant_groups[i].shard = assignment[i];
  }
  return moved;
}

std::vector<double> sum_by_shard_index(const PlacementTask& task,
                                       double TenantGroup::* measure = &TenantGroup::bytes) {
  std::vector<double> held(task.shards.size());
  for (const TenantGroup& tenant_group : task.tenant_groups)
    held.at(*tenant_group.shard) += tenant_group.*measure;
  return held;
}

std::vector<double> compute_fair_shares(const PlacementTask& task) {
  const std::vector<double> held = sum_by_shard_index(task);
  double weights = 0;
  for (const ShardCapacity& shard : task.shards) weights += shard.weight;
  std::vector<double> shares;
  for (const ShardCapacity& shard : task.shards) {
    shares.push_back(std::accumulate(held.begin(), held.end(), 0.0) * shard.weight / weights);
  }
  return shares;
}

}  // namespace

TEST_CASE("the balanced rule") {
  rc::prop("evens small tenants out by weight, and moves little more than it must", [] {
    PlacementTask task = generate_task("balanced", 600, 100);
    const std::vector<double> shares = compute_fair_shares(task);
    const std::vector<double> before = sum_by_shard_index(task);
    double excess = 0;
    for (std::size_t i = 0; i < shares.size(); ++i) excess += std::max(before[i] - shares[i], 0.0);

    RC_ASSERT(settle(task) <= excess * 1.05 + 200);
    const std::vector<double> after = sum_by_shard_index(task);
    for (std::size_t i = 0; i < shares.size(); ++i) RC_ASSERT(after[i] <= shares[i] * 1.1);
  });
  rc::prop("leaves its own result alone", [] {
    PlacementTask task = generate_task("balanced", drawn(0, 40), 100);
    add_parcels(task, drawn(0, 2), drawn(100, 3000));
    settle(task);
    RC_ASSERT(settle(task) == 0);
  });
  rc::prop("fills no shard past its capacity while another has room", [] {
    PlacementTask task = generate_task("balanced", drawn(1, 60), 100);
    for (std::size_t i = 1; i < task.shards.size(); ++i) task.shards[i].capacity = drawn(1, 2000);
    settle(task);
    for (std::size_t i = 1; i < task.shards.size(); ++i) {
      RC_ASSERT(sum_by_shard_index(task)[i] <= static_cast<double>(*task.shards[i].capacity));
    }
  });
  SECTION("gives a tenant that fills most of a shard one of its own") {
    PlacementTask task = make_empty_task("balanced", {1, 1, 1});
    add_parcels(task, 1, 300);
    add_parcels(task, 70, 10);
    CHECK(settle(task) == 650);  // 700 if it stayed, and all the others left
    CHECK(sum_by_shard_index(task) == std::vector<double>{350, 300, 350});
  }
  SECTION("parts busy tenants, although the bytes are even") {
    PlacementTask task = make_empty_task("balanced", {1, 1});
    add_parcels(task, 50, 10, 0);
    add_parcels(task, 50, 10, 1);
    for (std::size_t i = 0; i < 10; ++i) task.tenant_groups[i].writes = 100;
    settle(task);
    CHECK(sum_by_shard_index(task, &TenantGroup::writes)[1] == Approx(500).margin(100));
  }
  SECTION("refuses what fits nowhere") {
    PlacementTask task = make_empty_task("balanced", {0, 1});
    task.shards[1].capacity = 99;
    add_parcels(task, 10, 10);
    CHECK_THROWS_AS(assign_shards(task), PreconditionError);
  }
}

TEST_CASE("every rule that goes by weight") {
  const std::string rule = GENERATE("balanced", "hash", "buckets");
  rc::prop(rule + " empties a shard of weight 0, but for the tenants that are fixed there", [&] {
    PlacementTask task = generate_task(rule, drawn(1, 40), 1000);
    task.settings.buckets = task.settings.virtual_nodes = 32;
    task.shards[0].weight = 0;
    for (TenantGroup& tenant_group : task.tenant_groups) tenant_group.fixed = drawn(0, 4) == 0;
    const Assignment assignment = assign_shards(task);
    for (std::size_t i = 0; i < assignment.size(); ++i) {
      const TenantGroup& tenant_group = task.tenant_groups[i];
      RC_ASSERT((tenant_group.fixed ? assignment[i] == tenant_group.shard : assignment[i] != 0));
    }
  });
}

TEST_CASE("a new shard takes its share of hashed tenants, and no other moves") {
  const std::string rule = GENERATE("hash", "buckets");
  const std::size_t shards = GENERATE(1U, 3U, 9U);
  const double weight = GENERATE(1, 2);
  PlacementTask task = make_empty_task(rule, std::vector<double>(shards, 1));
  add_parcels(task, 5000, 1);
  settle(task);
  task.shards.push_back({"added", weight});

  const double moved = settle(task);

  CHECK(moved == sum_by_shard_index(task).back());
  CHECK(moved == Approx(compute_fair_shares(task).back()).epsilon(0.25));
}

TEST_CASE("hashed placements") {
  const std::string rule = GENERATE("hash", "buckets");
  rc::prop(rule + " does not depend on the order of the shards", [&] {
    PlacementTask task = generate_task(rule, 20, 10);
    task.settings.buckets = task.settings.virtual_nodes = 32;
    const Assignment forwards = assign_shards(task);
    std::ranges::reverse(task.shards);
    const Assignment backwards = assign_shards(task);
    for (std::size_t i = 0; i < forwards.size(); ++i) {
      RC_ASSERT(forwards[i] + backwards[i] == task.shards.size() - 1);
    }
  });
}

TEST_CASE("ranges go by value, and the lowest takes all below it") {
  PlacementTask task = make_empty_task("ranges", {1, 1, 1});
  task.settings.ranges = {{{"100"}, "s2"}, {{"5"}, "s0"}, {{"20"}, "s1"}};
  add_parcels(task, 150, 1);
  settle(task);
  CHECK(sum_by_shard_index(task) == std::vector<double>{20, 80, 50});
  task.shards[1].weight = 0;
  CHECK_THROWS_AS(assign_shards(task), PreconditionError);
}

TEST_CASE("related tenants share a parcel, and follow one of them to its dedicated shard") {
  Config config{.shards = {{{"main"}}, {{"own"}}}};
  config.shards[1].dedicated = {{"1"}};
  config.placement.together = {{{"1"}, {"2"}}};
  std::vector<TenantLoad> tenants;
  for (const char* name : {"1", "2", "3", "4"}) tenants.push_back({{name}, "main", {10}});

  PlacementTask task = build_placement_task(config, tenants, {{{"3"}, {"2"}}}, {});
  settle(task);

  CHECK(task.tenant_groups.size() == 2);
  CHECK(sum_by_shard_index(task) == std::vector<double>{10, 30});
}

}  // namespace pgreshard
