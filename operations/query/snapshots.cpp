#include "operations/query/snapshots.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/directory/routes/routes.hpp"
#include "core/directory/routes/splits.hpp"
#include "core/util/system/failpoint.hpp"
#include "core/util/system/interrupt.hpp"

namespace pgreshard {
namespace {

constexpr int kMaxSnapshotAttempts = 12;
// A cutover that was interrupted leaves the claim with the shard that the route has left.
constexpr int kAttemptsByRoute = 3;

std::vector<std::string> find_routed_shards(Directory& directory, const Tenants& tenants) {
  std::set<std::string> shards;
  for (const Route& route : find_routes(directory, tenants)) {
    shards.insert(route.write);
  }
  return shards.empty() ? std::vector{directory.installation().home}
                        : std::vector(shards.begin(), shards.end());
}

// While a split begins or ends, the tenant is whole on one shard, and its buckets' guards come or
// go.
void ignore_unfinished_splits(Directory& directory, const ShardingSchema& sharding_schema,
                              ShardViews& views) {
  if (load_splits(directory, SplitState::split) != sharding_schema.splits) {
    throw RetryableError("query.concurrent-split",
                         "a tenant was split or merged just as the query began; run it again");
  }
  for (const Split& split : load_splits(directory)) {
    const bool is_finished = std::ranges::contains(sharding_schema.splits, split);
    for (int bucket = 0; bucket < split.buckets && !is_finished; ++bucket) {
      for (auto& [shard, view] : views) {
        view.claims.claimed.erase(format_bucket_name(split.tenant, bucket));
        view.claims.disowned.erase(format_bucket_name(split.tenant, bucket));
      }
    }
  }
}

}  // namespace

ShardViews take_snapshots(const QueryContext& context, Directory& directory,
                          std::optional<Tenants> only, const SnapshotOpener& open) {
  if (only) {
    only = expand_to_parts(context.sharding_schema.splits, *only);
  }
  const Installation& installation = directory.installation();
  for (int attempt = 1;; ++attempt) {
    const std::vector<std::string> shards = only && attempt <= kAttemptsByRoute
                                                ? find_routed_shards(directory, *only)
                                                : context.config.shard_names();
    for (const std::string& shard : shards) {
      if (installation.find(shard) == nullptr) {
        throw PreconditionError(Problem{"install", "shard " + shard,
                                        "is not installed, so nothing says which of its rows count",
                                        "run `pgreshard install`"});
      }
    }
    hit_failpoint("query-routed");
    ShardViews views = open(shards, {context.query, installation.fleet, only});
    ignore_unfinished_splits(directory, context.sharding_schema, views);
    const Tenants unclaimed = resolve_owners(views, only);
    if (unclaimed.empty()) {
      hit_failpoint("query-settled");
      return views;
    }
    if (attempt == kMaxSnapshotAttempts) {
      // With every shard listed, the cause is a cutover that has not finished.
      const bool lists_every_shard = installation.shards.size() <= context.config.shards.size();
      throw OperationError(
          {.code = "query.tenant-not-served",
           .cause =
               fmt::format("none of the shards in {} serves {}, so the answer would be incomplete",
                           context.config.path, describe(unclaimed)),
           .remedy = "list every shard there, and see `pgreshard status`"},
          lists_every_shard);
    }
    sleep_interruptibly(Duration(attempt * attempt * 2));
  }
}

}  // namespace pgreshard
