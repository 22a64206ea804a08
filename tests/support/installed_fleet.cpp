#include "tests/support/installed_fleet.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

namespace pgreshard::test {
namespace {

// All of `plan` that install depends on.
std::string format_install_inputs(const FleetPlan& plan) {
  std::string inputs = plan.schema;
  for (const auto range : std::views::split(plan.config, '\n')) {
    if (const std::string_view line(range); !line.starts_with("move: {")) {
      inputs += fmt::format("\n{}", line);
    }
  }
  for (const ShardPlan& shard : plan.shards) {
    inputs += fmt::format("\n{}|{}|{}", shard.name, shard.options, shard.keys);
  }
  return inputs;
}

// The installed fleet to copy for `plan`, or null if a copy would not do.
std::shared_ptr<const Fleet> find_or_install_original(const FleetPlan& plan) {
  if (std::ranges::any_of(plan.shards, &ShardPlan::server)) return nullptr;
  // The servers must be constructed first, so that they outlive `originals`.
  Server::shared();
  static std::map<std::string, std::shared_ptr<const Fleet>> originals;
  std::shared_ptr<const Fleet>& original = originals[format_install_inputs(plan)];
  if (!original) {
    const auto fleet = std::make_shared<const Fleet>(plan);
    fleet->ok({"install"});
    original = fleet;
  }
  // Copies share the fleet's id, and so the names of its slots: only one may exist at a time.
  return original.use_count() == 1 ? original : nullptr;
}

}  // namespace

InstalledFleet::InstalledFleet(const FleetPlan& plan)
    : InstalledFleet(plan, find_or_install_original(plan)) {}

InstalledFleet::InstalledFleet(const FleetPlan& plan, std::shared_ptr<const Fleet> original)
    : Fleet(plan, original.get()), original_(std::move(original)) {
  if (!original_) ok({"install"});
}

}  // namespace pgreshard::test
