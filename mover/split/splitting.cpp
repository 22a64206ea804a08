#include "mover/split/splitting.hpp"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <algorithm>

#include "core/directory/moves/moves.hpp"
#include "core/directory/routes/routes.hpp"
#include "core/directory/routes/splits.hpp"
#include "core/ownership/schema_reader.hpp"
#include "core/sequences/tenant_sequences.hpp"
#include "core/util/system/failpoint.hpp"
#include "cutover/fence/split_fences.hpp"
#include "mover/split/part_moves.hpp"
#include "planner/preflight.hpp"
#include "planner/split/split_draft.hpp"

namespace pgreshard {
namespace {

constexpr int kDefaultBuckets = 32;

Problem make_live_move_problem(const TenantId& tenant) {
  return {"split.live-move", describe(Tenants{tenant}), "has a move that has not ended",
          "finish it with `pgreshard resume` and `pgreshard cleanup`, or undo it with `pgreshard "
          "abort`"};
}

Problems check_new_split(const Config& config, Directory& directory, const SplitPlan& plan,
                         const std::vector<std::string>& shards) {
  const TenantId& tenant = plan.split.tenant;
  Session source(config.shard(plan.base_shard));
  Problems problems = check_split(source, config, plan.split);
  if (std::ranges::any_of(load_moves_of_tenants(directory, {tenant}),
                          [&](const Move& move) { return !has_ended(move.find(tenant)->stage); })) {
    problems.push_back(make_live_move_problem(tenant));
  }
  const Tenants buckets = subtract(list_parts(plan.split), {tenant});
  for (const Route& route : load_all_routes(directory)) {
    if (std::ranges::contains(buckets, route.tenant)) {
      problems.push_back({"split.name-collision", describe(Tenants{route.tenant}),
                          "has the name that one of the buckets would get", "rename that tenant"});
    }
  }
  const std::string tenant_type = read_sharding_schema(source, config)->tenant_type;
  for (const QualifiedName& sequence :
       find_tenant_sequences(source, config.sequences, tenant_type, {tenant})) {
    problems.push_back(
        {"sequences.split-tenant", "the sequence " + sequence.display(),
         fmt::format("belongs to {}, whose buckets would draw the same values on different shards",
                     describe(Tenants{tenant})),
         "move the tenant whole, or number its rows from a sequence under sequences.space"});
  }
  for (const std::string& shard : shards) {
    if (shard != plan.base_shard) {
      const Problems found = check_move(config, plan.base_shard, shard, {tenant}, true).problems;
      std::ranges::copy_if(found, std::back_inserter(problems), [](const Problem& problem) {
        return problem.severity == Problem::Severity::error;
      });
    }
  }
  return problems;
}

// A bucket that is on its way counts as there, so that the same command resumes its move.
void assign_buckets(Directory& directory, const std::vector<std::string>& shards, SplitPlan& plan) {
  const Tenants buckets = subtract(list_parts(plan.split), {plan.split.tenant});
  const std::vector<Move> moves = load_live_moves(directory);
  std::vector<std::string> bucket_shards;
  for (const Route& route : find_routes(directory, buckets)) {
    plan.present.push_back(plan.is_new ? plan.base_shard : route.write);
    const auto moving = std::ranges::find_if(moves, [&](const Move& move) {
      const TenantState* part = move.find(route.tenant);
      return part != nullptr && is_copying(part->stage) && !part->is_reverse_replication &&
             part->goal != Stage::aborted;
    });
    bucket_shards.push_back(moving == moves.end() ? plan.present.back() : moving->destination);
  }
  plan.expected = spread_buckets(bucket_shards, shards);
}

}  // namespace

std::map<std::string, Tenants> SplitPlan::group_buckets_by_shard(
    const std::vector<std::string>& bucket_shards) const {
  std::map<std::string, Tenants> groups;
  for (std::size_t bucket = 0; bucket < bucket_shards.size(); ++bucket) {
    groups[bucket_shards[bucket]].push_back(
        format_bucket_name(split.tenant, static_cast<int>(bucket)));
  }
  for (auto& [shard, buckets] : groups) {
    std::sort(buckets.begin(), buckets.end());
  }
  return groups;
}

SplitPlan plan_split(const Config& config, Directory& directory, const SplitRequest& request) {
  const Splits splits = load_splits(directory);
  const Split* existing = find_split(splits, request.tenant);
  if (existing != nullptr && existing->tenant != request.tenant) {
    throw UsageError(
        fmt::format("{} is a bucket; split takes a whole tenant", request.tenant.text));
  }
  SplitPlan plan{.is_new = existing == nullptr,
                 .base_shard = find_routes(directory, {request.tenant}).front().write};
  Session source(config.shard(plan.base_shard));
  plan.split = draft_split(*read_sharding_schema(source, config, {}), request.tenant, request.by,
                           request.buckets == 0 ? kDefaultBuckets : request.buckets);
  if (existing != nullptr) {
    if (existing->by() != plan.split.by() ||
        (request.buckets != 0 && request.buckets != existing->buckets)) {
      throw PreconditionError(Problem{
          "split.already-split", describe(Tenants{request.tenant}),
          fmt::format("is already split by {} into {} buckets", existing->by(), existing->buckets),
          "bring it together with `pgreshard move` and `pgreshard cleanup` first"});
    }
    plan.split = *existing;
  }
  if (request.shards.size() > static_cast<std::size_t>(plan.split.buckets)) {
    throw UsageError(fmt::format("{} buckets are too few for {} shards", plan.split.buckets,
                                 request.shards.size()));
  }
  if (plan.is_new) {
    refuse_on_errors(check_new_split(config, directory, plan, request.shards));
  }
  assign_buckets(directory, request.shards, plan);
  return plan;
}

void split_in_place(const Config& config, Directory& directory, const Split& split) {
  if (!begin_split(directory, split) && !std::ranges::contains(load_splits(directory), split)) {
    throw PreconditionError(make_live_move_problem(split.tenant));
  }
  hit_failpoint("split-recorded");
  finish_pending_splits(config, directory);
}

void merge_colocated_splits(const Config& config, Directory& directory, const Tenants& parts) {
  const Splits splits = load_splits(directory);
  for (const TenantId& tenant : find_split_tenants(splits, parts)) {
    if (begin_merge(directory, *find_split(splits, tenant))) {
      hit_failpoint("merge-recorded");
      finish_pending_splits(config, directory);
    }
  }
}

void finish_pending_splits(const Config& config, Directory& directory) {
  const Splits splitting = load_splits(directory, SplitState::splitting);
  const Splits merging = load_splits(directory, SplitState::merging);
  if (splitting.empty() && merging.empty()) {
    return;
  }
  for (const ShardConfig& shard : config.shards) {
    if (directory.installation().find(shard.name) != nullptr) {
      align_splits(config, directory, shard.name);
      hit_failpoint("split-fenced");
    }
  }
  for (const Split& split : splitting) {
    finish_split(directory, split);
    spdlog::info("{} has {} buckets, by {}", describe(Tenants{split.tenant}), split.buckets,
                 split.by());
  }
  for (const Split& split : merging) {
    finish_merge(directory, split);
    spdlog::info("the buckets of {} are merged", describe(Tenants{split.tenant}));
  }
}

void align_splits(const Config& config, Directory& directory, const std::string& shard) {
  Session session(config.shard(shard));
  // Held until the session ends, so that a process which resumes after a suspension cannot write
  // stale data.
  session.run("SELECT pg_advisory_lock(hashtextextended('pgreshard splits', 0))");
  Splits expected = load_splits(directory);
  const Splits merging = load_splits(directory, SplitState::merging);
  std::erase_if(expected,
                [&](const Split& split) { return std::ranges::contains(merging, split); });
  if (const Splits present = read_splits(session); present != expected) {
    fence_splits(session, directory, present, *read_sharding_schema(session, config, expected));
  }
}

}  // namespace pgreshard
